"""How well novelty finds a class that the support set lacks: means over the sets, and the worst set."""

import numpy as np
from tabulate import tabulate

from benchmarks.accuracy.cases import Case
from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl.solvers import Features, PooledHead

# Which of an episode's queries are in the folder, from their classes and their places within them.
FOLDERS = {
    "15 a class, 15 unknown": lambda truth, place, ways: place < 15,
    "15 a class, 1 unknown": lambda truth, place, ways: place < np.where(truth < ways, 15, 1),
    "40 of one class, 5 unknown": lambda truth, place, ways: (truth == 0) | (truth == ways) & (place < 5),
}
EVEN, LONE, DOMINATED = FOLDERS
USUAL_SHOTS = [(1,) * 5, (2,) * 5, (5,) * 5]
OTHER_SHOTS = [(1, 1), (1, 1, 1), (2, 2), (5, 5), (15, 3), (30, 1)]
ROWS = [
    *((shots, EVEN, True) for shots in [*USUAL_SHOTS, (1,), (2,), (5,), (15,), *OTHER_SHOTS]),
    *((shots, folder, False) for shots in USUAL_SHOTS for folder in FOLDERS),
    *((shots, EVEN, False) for shots in OTHER_SHOTS),
]


def measure(
    pool: Pool, shots: tuple[int, ...], folder: str, alone: bool, episodes: int, rate: float
) -> np.ndarray:
    """AUROC within an episode, and the shares of unknown and of known images that are rejected."""
    found = []
    for batch in Case("", (*shots, 0), "balanced", 40 if folder == DOMINATED else 15).draw(pool, episodes, 0):
        truth = batch.truth[0]
        kept = FOLDERS[folder](truth, np.arange(len(truth)) - truth.searchsorted(truth), len(shots))
        unknown = truth[kept] == len(shots)
        for row in batch.indices:
            support, queries = np.split(pool.features[row], [len(batch.targets)])
            head = PooledHead(Features(support), batch.targets, pool.spread, alone=alone)
            scores = head.predict(Features(queries[kept])).novelty
            rejected = scores > head.threshold(rate)
            ranked = scores[unknown, None] > scores[~unknown]
            found.append([ranked.mean(), rejected[unknown].mean(), rejected[~unknown].mean()])
    return np.mean(found, axis=0) if found else np.full(3, np.nan)


def main() -> None:
    arguments = parser(__doc__, episodes=300)
    arguments.add_argument("--false-rejects", type=float, default=0.05)
    options = arguments.parse_args()
    pools, rows = load_pools(options), []
    for row in ROWS:
        found = np.array([measure(pool, *row, options.episodes, options.false_rejects) for pool in pools])
        rows.append([*row, *np.nanmean(found, axis=0), np.nanmax(found[:, 2])])
    headers = ["shots", "folder", "alone", "AUROC", "caught", "known rejected", "at worst"]
    print(tabulate(rows, headers, floatfmt=".3f"))


if __name__ == "__main__":
    main()

"""How well novelty finds a class that the support set lacks: means over the sets, and the worst set."""

import numpy as np
from tabulate import tabulate

from benchmarks.accuracy.cases import Case
from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl.solvers.novelty import Novelty

# Which of an episode's queries are in the folder, from their classes and their places within them.
FOLDERS = {
    "15 a class, 15 strangers": lambda truth, place, ways: place < 15,
    "15 a class, 1 stranger": lambda truth, place, ways: place < np.where(truth < ways, 15, 1),
    "40 of one class, 5 strangers": lambda truth, place, ways: (truth == 0) | (truth == ways) & (place < 5),
}
EVEN, LONE, DOMINATED = FOLDERS
ROWS = [
    *((shots, EVEN, False) for shots in [(1,) * 5, (5,) * 5, (1,), (5,), (15,), (5, 5), (15, 3)]),
    *((shots, folder, True) for shots in [(1,) * 5, (5,) * 5] for folder in FOLDERS),
    *((shots, EVEN, True) for shots in [(2,) * 5, (15,) * 5, (1, 1), (5, 5), (15, 3)]),
]


def measure(pool: Pool, shots: tuple[int, ...], folder: str, together: bool, episodes: int) -> np.ndarray:
    """AUROC within an episode, the share of strangers rejected, and the share of known images rejected."""
    found = []
    for batch in Case("", (*shots, 0), "balanced", 40 if folder == DOMINATED else 15).draw(pool, episodes, 0):
        truth = batch.truth[0]
        kept = FOLDERS[folder](truth, np.arange(len(truth)) - truth.searchsorted(truth), len(shots))
        strange = truth[kept] == len(shots)
        for row in batch.indices:
            support, queries = np.split(pool.features[row], [len(batch.targets)])
            novelty = Novelty(support, batch.targets, pool.spread)
            scores = novelty.scores(queries[kept], together=together)
            rejected = scores > novelty.threshold
            ranked = scores[strange, None] > scores[~strange]
            found.append([ranked.mean(), rejected[strange].mean(), rejected[~strange].mean()])
    return np.mean(found, axis=0)


def main() -> None:
    options = parser(__doc__, episodes=300).parse_args()
    pools, rows = load_pools(options), []
    for shots, folder, together in ROWS:
        found = np.array([measure(pool, shots, folder, together, options.episodes) for pool in pools])
        rows.append(
            [shots, folder, "together" if together else "alone", *found.mean(axis=0), found[:, 2].max()]
        )
    headers = ["shots", "folder", "judged", "AUROC", "caught", "known rejected", "at worst"]
    print(tabulate(rows, headers, floatfmt=".3f"))


if __name__ == "__main__":
    main()

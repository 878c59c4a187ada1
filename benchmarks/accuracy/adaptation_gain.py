"""What `Classifier.adapt` gains on later single images, in points, by the mix of the unlabelled folder."""

from dataclasses import replace

import numpy as np
from tabulate import tabulate

from benchmarks.accuracy.cases import FIVE_WAY, Case
from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl.evaluation.metrics import calibration_error
from edgefsl.solvers import adapt

LATER = 5  # images a class, drawn as extra examples and then held back


def measure(pool: Pool, case: Case, episodes: int) -> list[float]:
    """The gain, that on the last class, which the uneven folders lack, and the calibration error."""
    ways, shots = len(case.shots), case.shots[0]
    targets, truth = np.arange(ways).repeat(shots), np.arange(ways).repeat(LATER)
    found = []
    for batch in replace(case, shots=(shots + LATER,) * ways).draw(pool, episodes, seed=0):
        for row in batch.indices:
            labelled, unlabelled = np.split(row, [len(batch.targets)])
            support, later = (
                pool.features[part.ravel()] for part in np.hsplit(labelled.reshape(ways, -1), [shots])
            )
            heads = (adapt(support, targets, pool.features[rows]) for rows in (unlabelled[:0], unlabelled))
            found.append([head.probabilities(later) for head in heads])
    right = np.argmax(found, axis=-1) == truth
    gains = 100 * (right[:, 1].mean(axis=0) - right[:, 0].mean(axis=0))
    calibration = calibration_error(np.max(found, axis=-1)[:, 1].ravel(), right[:, 1].ravel())
    return [gains.mean(), gains[truth == ways - 1].mean(), calibration]


def main() -> None:
    options = parser(__doc__, episodes=300).parse_args()
    pools, rows = load_pools(options), []
    for case in FIVE_WAY:
        if case.mix in ("balanced", "dirichlet", "two-classes", "one-class"):
            found = np.array([measure(pool, case, options.episodes) for pool in pools])
            rows.append([case, *found.mean(axis=0), found[:, 0].min()])
    print(tabulate(rows, ["unlabelled", "gain", "last class", "ECE", "gain at worst"], floatfmt=".2f"))


if __name__ == "__main__":
    main()

"""The default solver against nearest prototype, paired, in every case on every set: gains in points."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from tabulate import tabulate

from benchmarks.accuracy.cases import LARGE, USUAL, Case, with_shots
from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl.evaluation.episodes import Episodes
from edgefsl.evaluation.solving import EpisodeSolver
from edgefsl.solvers import SolverOptions

Solver = Callable[[Episodes, SolverOptions], np.ndarray]


def gains(pool: Pool, case: Case, episodes: int, solver: Solver) -> dict[str, float]:
    """The gain in each measure: over prototypes, but over equal shots for `small recall`."""

    def right(batch: Episodes, name: str) -> np.ndarray:
        return (solver(batch, SolverOptions(name)).argmax(axis=1) == batch.truth).astype(float)

    found = defaultdict(list)
    for batch in case.draw(pool, episodes, seed=0):
        ours, prototypes = right(batch, "tim-adm"), right(batch, "prototype")
        for measure, weights in case.measures(batch.truth).items():
            reference = prototypes
            if measure == "small recall":
                reference = right(with_shots(batch, (min(case.shots),) * len(case.shots)), "tim-adm")
            found[measure].extend(((ours - reference) * weights).sum(axis=-1))
    return {measure: 100 * float(np.mean(values)) for measure, values in found.items()}


def main() -> None:
    arguments = parser(__doc__, episodes=1000)
    arguments.add_argument("--large", action="store_true", help="100 ways and 1,000 queries instead")
    options = arguments.parse_args()
    found: dict[tuple[Case, str], dict[str, float]] = defaultdict(dict)
    for pool in load_pools(options):
        solver = EpisodeSolver(pool.features)
        for case in LARGE if options.large else USUAL:
            for measure, gain in gains(pool, case, options.episodes, solver.solve).items():
                found[case, measure][f"{pool.model} {pool.name}"] = gain
    rows = [
        [
            case.group,
            case,
            measure,
            np.mean([*sets.values()]),
            min(sets.values()),
            min(sets, key=sets.__getitem__),
        ]
        for (case, measure), sets in found.items()
    ]
    print(tabulate(rows, ["group", "case", "measure", "mean", "worst", "on"], floatfmt="+.1f"))


if __name__ == "__main__":
    main()

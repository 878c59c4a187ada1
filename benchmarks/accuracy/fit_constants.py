"""Improve the default solver's constants, starting from the current ones, and print them.

Each round measures the figures that are near their limits, and their slopes by each constant, through the
product's own code. A linear program then takes the small step that leaves the least shortfall: under the
targets for the first model's mean, and under the safety floor for any set. Calibration comes last.
"""

from collections import defaultdict
from functools import cache, partial
from itertools import product

import numpy as np
from scipy.optimize import linprog

from benchmarks.accuracy.cases import FIVE_WAY, USUAL, Case
from benchmarks.accuracy.pools import Pool, load_pools, parser
from benchmarks.accuracy.safety import gains
from edgefsl._util.parallel import map_on_threads
from edgefsl.evaluation.episodes import Episodes
from edgefsl.evaluation.metrics import calibration_error
from edgefsl.solvers import SolverOptions
from edgefsl.solvers.constants import FITTED, Constants
from edgefsl.solvers.methods import run_solver
from edgefsl.solvers.task import GramTask

# Points over prototypes at 1 and at 5 shots, a little above the goals in docs/accuracy.md.
TARGETS = {"balanced": (9.8, 2.75), "dirichlet": (7.3, 2.75), "skewed": (3.4, 2.6), "two-classes": (3.4, 2.6)}
OTHER_TARGETS, TARGET_WEIGHT = (0.5, 0.6), 3.0
FLOOR, SMALL_CLASS_FLOOR, NEAR = -1.2, -9.0, 0.8
NUDGE, STEP, STEP_COST = 0.12, 0.08, 0.6  # in logarithms; the cost keeps a constant from following noise
CALIBRATING = ("alone_sharpness", "together_sharpness")
FREE = [name for name in Constants._fields if name not in CALIBRATING]


@cache
def gram(pool: Pool) -> np.ndarray:
    return pool.features @ pool.features.T


def solve(pool: Pool, constants: Constants, episodes: Episodes, options: SolverOptions) -> np.ndarray:
    parts = np.array_split(episodes.indices, len(episodes.indices) // 100 + 1)
    tasks = (GramTask.drawn(gram(pool), rows, episodes.targets) for rows in parts)
    return np.concatenate([run_solver(task, options, constants) for task in tasks])


def scaled(constants: Constants, logarithms: dict[str, float]) -> Constants:
    return constants._replace(
        **{name: getattr(constants, name) * np.exp(by).item() for name, by in logarithms.items()}
    )


def margins(pairs: list[tuple[Pool, Case]], variants: list[Constants], episodes: int, seed: int) -> dict:
    """Each variant's points to spare, by the pools that a figure comes from, its case and its measure."""

    def measure(pair: tuple[Pool, Case]) -> dict[str, np.ndarray]:
        return gains(*pair, episodes, seed, *(partial(solve, pair[0], each) for each in variants))

    found, for_targets = {}, defaultdict(dict)
    for (pool, case), measures in zip(pairs, map_on_threads(measure, pairs), strict=True):
        for name, gain in measures.items():
            if name == "accuracy" and case.mix == "rare" and 1 in case.shots and case.unequal:
                continue  # prototypes win here by all but ignoring the small class
            found[(pool,), case, name] = gain - (SMALL_CLASS_FLOOR if name == "small recall" else FLOOR)
            if pool.model == pairs[0][0].model and case in FIVE_WAY and name != "recall":
                for_targets[case, name][pool] = gain - TARGETS.get(case.mix, OTHER_TARGETS)[case.shots[0] > 1]
    return found | {
        (tuple(sets), *key): np.mean([*sets.values()], axis=0) for key, sets in for_targets.items()
    }


def improve(pools: list[Pool], constants: Constants, episodes: int, seed: int) -> Constants:
    pairs = list(product(pools, USUAL))
    near = {key for key, spare in margins(pairs, [constants], episodes // 2, seed).items() if spare < NEAR}
    needed = {(pool, case) for sets, case, _ in near for pool in sets}
    variants = [constants, *(scaled(constants, {name: NUDGE}) for name in FREE)]
    found = margins([pair for pair in pairs if pair in needed], variants, episodes, seed + 1)
    spare = np.array([found[key] for key in near])
    slopes = (spare[:, 1:] - spare[:, :1]) / NUDGE
    weights = [TARGET_WEIGHT if len(sets) > 1 else 1 for sets, _, _ in near]

    # The unknowns: each constant's rise, its fall, and each figure's shortfall afterwards.
    costs = [STEP_COST] * 2 * len(FREE) + weights
    bounds = [(0, STEP)] * 2 * len(FREE) + [(0, None)] * len(near)
    best = linprog(costs, np.hstack([-slopes, slopes, -np.eye(len(near))]), spare[:, 0], bounds=bounds)
    print(f"# weighted shortfall {np.maximum(-spare[:, 0], 0) @ weights:.1f}, expected {best.fun:.1f}")
    rises, falls = best.x[: 2 * len(FREE)].reshape(2, -1)
    return scaled(constants, dict(zip(FREE, rises - falls, strict=True)))


def calibrate(pools: list[Pool], constants: Constants) -> Constants:
    """The least calibration error, over the first model's sets and the 5-way mixes."""
    batches = [
        (pool, next(case.draw(pool, 200, 1)))
        for pool in pools
        if pool.model == pools[0].model
        for case in FIVE_WAY
    ]

    def error(candidate: Constants) -> float:
        solved = ((solve(pool, candidate, batch, SolverOptions()), batch.truth) for pool, batch in batches)
        return sum(
            calibration_error(p.max(axis=1).ravel(), (p.argmax(axis=1) == truth).ravel())
            for p, truth in solved
        )

    for name in CALIBRATING:
        constants = min((scaled(constants, {name: by}) for by in (-0.2, -0.1, 0, 0.1, 0.2)), key=error)
    return constants


def main() -> None:
    arguments = parser(__doc__, episodes=800)
    arguments.add_argument("--rounds", type=int, default=1)
    arguments.add_argument("--seed", type=int, default=1, help="not 0, which the reported figures use")
    options = arguments.parse_args()
    pools, constants = load_pools(options), FITTED
    for number in range(options.rounds):
        constants = improve(pools, constants, options.episodes, options.seed + 2 * number)
    for name, value in calibrate(pools, constants)._asdict().items():
        print(f"    {name}: float = {float(f'{value:.3g}')}")


if __name__ == "__main__":
    main()

"""The default solver with its constants fitted afresh: without each set, or without each term.

Every model serves for fitting, and the first for measuring. Figures are points over nearest prototype.
"""

import numpy as np
from tabulate import tabulate

from benchmarks.accuracy.cases import FIVE_WAY
from benchmarks.accuracy.fit_constants import fit
from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl.evaluation.metrics import calibration_error
from edgefsl.solvers import SolverOptions, prototype, tim_adm
from edgefsl.solvers.constants import FITTED, Constants
from edgefsl.solvers.task import GramTask

TERMS = ("example_pull", "ridge_pull", "query_pull", "crowding", "balancing", "shift_gate", "skew_gate")
TERMS += ("tim_weight", "propagation_weight", "vote_weight", "rare_class_boost")
# One digit each, so that a fit without a set does not start from what that set taught.
ROUGH = Constants(*(float(f"{value:.1g}") for value in FITTED))
COLUMNS = [f"{case.shots[0]} {case.mix}" for case in FIVE_WAY] + ["1 rare recall", "5 rare recall", "ECE"]


def measure(pool: Pool, constants: Constants, episodes: int) -> list[float]:
    """One figure for each of COLUMNS."""
    accuracies, recalls, errors = [], [], []
    for case in FIVE_WAY:
        answers, gains, rare = [], [], []
        for batch in case.draw(pool, episodes, seed=0):
            task = GramTask.drawn(pool.gram, batch.indices, batch.targets)
            solved = tim_adm.solve(task, SolverOptions(), constants)
            right = solved.argmax(axis=1) == batch.truth
            baseline = prototype.solve(task, SolverOptions("prototype")).argmax(axis=1) == batch.truth
            answers.append([solved.max(axis=1).ravel(), right.ravel()])
            gains.append(100 * (right.astype(int) - baseline))
            rare.append(gains[-1][batch.truth > 0])
        accuracies.append(np.concatenate(gains).mean())
        errors.append(calibration_error(*np.hstack(answers)))
        if case.mix == "rare":
            recalls.append(np.concatenate(rare).mean())
    return [*accuracies, *recalls, np.mean(errors)]


def main() -> None:
    arguments = parser(__doc__, episodes=2000)
    arguments.add_argument("--without", choices=["sets", "terms"], required=True)
    arguments.add_argument("--fit-episodes", type=int, default=12)
    arguments.add_argument("--rounds", type=int, default=4)
    options = arguments.parse_args()
    pools = load_pools(options)
    measured = [pool for pool in pools if pool.model == options.models[0]]

    def refitted(pools: list[Pool], start: Constants) -> Constants:
        return fit(pools, start, options.fit_episodes, options.rounds)

    if options.without == "sets":
        others = ([each for each in pools if each.name != pool.name] for pool in measured)
        variants = {"held out": [refitted(each, ROUGH) for each in others]}
    else:
        variants = {term: [refitted(pools, FITTED._replace(**{term: 0}))] * len(measured) for term in TERMS}
    rows = []
    for name, constants in {"as shipped": [FITTED] * len(measured), **variants}.items():
        pairs = zip(measured, constants, strict=True)
        rows.append([name, *np.mean([measure(*pair, options.episodes) for pair in pairs], axis=0)])
    print(tabulate(rows, ["constants", *COLUMNS], floatfmt=".3f"))


if __name__ == "__main__":
    main()

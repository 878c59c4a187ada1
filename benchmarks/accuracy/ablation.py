"""The default solver with its constants fitted afresh: without each set, or without each term.

Every model serves for fitting, and the first for measuring. Figures are as in `safety`: the mean over the
sets for accuracy, and the worst set for the recall of rare and small classes.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from unittest.mock import patch

import numpy as np
from tabulate import tabulate

from benchmarks.accuracy.cases import FIVE_WAY, Case
from benchmarks.accuracy.fit_constants import fit
from benchmarks.accuracy.pools import Pool, load_pools, parser
from benchmarks.accuracy.safety import gains
from edgefsl.evaluation.episodes import Episodes
from edgefsl.evaluation.metrics import calibration_error
from edgefsl.solvers import SolverOptions, graph, prior, prototype, tim_adm
from edgefsl.solvers.constants import FITTED, Constants
from edgefsl.solvers.task import GramTask

CASES = [*FIVE_WAY, Case("", (30, 1), "balanced", 10)]
# One digit each, so that a fit without a set does not start from what that set taught.
ROUGH = Constants(*(float(f"{value:.1g}") for value in FITTED))
WEIGHTED_TERMS = ("small_class_boost", "ridge_pull", "balancing", "rare_class_boost")


def altered(owner: Any, name: str, change: Callable[[Any], Any]) -> AbstractContextManager:
    """Pass the results of the solver's function `name` through `change`."""
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *arguments: change(original(*arguments)))


def without_examples(built: graph.CudaGraph) -> graph.CudaGraph:
    built.affinities[..., : built.task.examples, :] = 0
    return built


def without_tim(estimate: prior.Prior) -> prior.Prior:
    return estimate._replace(gain=0 * estimate.gain)


# The terms that have no constant of their own to set to 0.
OTHER_TERMS = {
    "offsets": altered(graph, "_small_class_offsets", np.zeros_like),
    "examples' votes": altered(prior, "build_graph", without_examples),
    "crowding": altered(prior, "_crowding", lambda weight: weight - 1),
    "shift": altered(prior, "build_graph", lambda built: built._replace(shift=0 * built.shift)),
    "skew": altered(prior, "_skew", np.zeros_like),
    "TIM": altered(tim_adm, "estimate_prior", without_tim),
    "noise": altered(prior, "variance_within", np.zeros_like),
    "votes in the answer": altered(prior, "propagate", lambda found: (found[0], 0 * found[1], found[2])),
}


def measure(pool: Pool, constants: Constants, episodes: int) -> dict[str, float]:
    answers: list[list[np.ndarray]] = []

    def solve(batch: Episodes, options: SolverOptions) -> np.ndarray:
        task = GramTask.drawn(pool.gram, batch.indices, batch.targets)
        if not options.is_default:
            return prototype.solve(task, options)
        solved = tim_adm.solve(task, options, constants)
        answers.append([solved.max(axis=1).ravel(), (solved.argmax(axis=1) == batch.truth).ravel()])
        return solved

    figures, errors = {}, []
    for case in CASES:
        answers.clear()
        figures |= {f"{case}: {name}": gain for name, gain in gains(pool, case, episodes, solve).items()}
        if case in FIVE_WAY:
            errors.append(calibration_error(*np.hstack(answers)))
    return figures | {"ECE": float(np.mean(errors))}


def summary(pools: list[Pool], constants: list[Constants], episodes: int) -> dict[str, float]:
    """The figures of each pool under its own `constants`, as one column."""
    found = [measure(*pair, episodes) for pair in zip(pools, constants, strict=True)]
    return {
        name: (min if name.endswith(("rare recall", "small recall")) else np.mean)(
            [row[name] for row in found]
        )
        for name in found[0]
    }


def main() -> None:
    arguments = parser(__doc__, episodes=2000)
    arguments.add_argument("--without", choices=["sets", "terms"], required=True)
    arguments.add_argument("--fit-episodes", type=int, default=16)
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    pools = load_pools(options)
    measured = [pool for pool in pools if pool.model == options.models[0]]

    def refitted(pools: list[Pool], start: Constants) -> Constants:
        return fit(pools, start, options.fit_episodes, options.rounds)

    columns = {"as shipped": summary(measured, [FITTED] * len(measured), options.episodes)}
    if options.without == "sets":
        others = ([each for each in pools if each.name != pool.name] for pool in measured)
        columns["held out"] = summary(measured, [refitted(each, ROUGH) for each in others], options.episodes)
    else:
        for term in ("nothing", *WEIGHTED_TERMS, *OTHER_TERMS):
            with OTHER_TERMS.get(term, nullcontext()):
                constants = refitted(
                    pools, FITTED._replace(**{term: 0}) if term in WEIGHTED_TERMS else FITTED
                )
                columns[term] = summary(measured, [constants] * len(measured), options.episodes)
    rows = [[name, *(column[name] for column in columns.values())] for name in columns["as shipped"]]
    print(tabulate(rows, ["", *columns], floatfmt=".3f"))


if __name__ == "__main__":
    main()

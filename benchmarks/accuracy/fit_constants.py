"""Fit the default solver's constants by likelihood, through the product's own code.

Gauss-Newton steps start from the current values and maximise the likelihood of the queries' true classes.
In the `rare` mix each class counts equally, or the fit would learn to overlook rare classes. The regression's
constants are fitted first, on single queries.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.cases import FIVE_WAY, USUAL, Case
from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl.evaluation.metrics import recall_weights
from edgefsl.solvers import SolverOptions, tim_adm
from edgefsl.solvers.constants import FITTED, Constants
from edgefsl.solvers.graph import build_graph
from edgefsl.solvers.ridge import ridge_scores
from edgefsl.solvers.task import GramTask, softmax

INDUCTIVE = ("ridge_penalty", "small_class_boost", "ridge_scale")
TRANSDUCTIVE = tuple(name for name in Constants._fields if name not in INDUCTIVE)
# How much each 5-way mix counts, if not 1, and how much the other cases do.
MIX_WEIGHTS = {"balanced": 3, "dirichlet": 5, "skewed": 2, "two-classes": 2, "rare": 6, "single": 0}
GROUP_WEIGHTS = {"2 ways": 1, "2 and 3 shots": 2}
OTHER_WEIGHT = 0.3
# The chance that a transductive answer is unrelated to the truth. Without it, the few episodes whose classes
# swap places would outweigh all the others.
OUTLIERS = 0.15
NUDGE, MAX_STEP, DAMPING = 0.01, 0.5, 3e-4  # in the constants' logarithms


class Batch(NamedTuple):
    task: GramTask
    truth: np.ndarray  # (B, K, Q) one-hot
    weights: np.ndarray  # (B, 1, Q) of each answer
    inductive: bool

    def log_probabilities(self, constants: Constants) -> np.ndarray:
        if self.inductive:
            return np.log(softmax(constants.ridge_scale * ridge_scores(self.task, constants)) + 1e-30)
        solved = tim_adm.solve(self.task, SolverOptions(), constants)
        return np.log((1 - OUTLIERS) * solved + OUTLIERS / self.task.classes)


def draw_batch(pools: Sequence[Pool], case: Case, episodes: int, weight: float, inductive: bool) -> Batch:
    seeds = np.random.default_rng(list(str(case).encode())).integers(1, 2**31, len(pools))  # 0 is for reports
    drawn = [
        (pool, batch)
        for pool, seed in zip(pools, seeds, strict=True)
        for batch in case.draw(pool, episodes, seed)
    ]
    grams = [GramTask.drawn(pool.gram, batch.indices, batch.targets).gram for pool, batch in drawn]
    task = GramTask(drawn[0][1].targets, np.concatenate(grams))
    truth = np.concatenate([batch.truth for _, batch in drawn])
    weights = recall_weights(truth) if case.mix == "rare" else np.full(truth.shape, 1 / truth.shape[1])
    return Batch(
        build_graph(task, 0).task if inductive else task,
        truth[:, None] == np.arange(task.classes)[:, None],
        (weight / len(truth) * weights[:, None]).astype(np.float32),
        inductive,
    )


def scaled(constants: Constants, names: Sequence[str], logarithms: Sequence[float]) -> Constants:
    pairs = zip(names, logarithms, strict=True)
    return constants._replace(**{name: getattr(constants, name) * float(np.exp(by)) for name, by in pairs})


def loss(batches: list[Batch], constants: Constants) -> float:
    return -sum((batch.weights * batch.truth * batch.log_probabilities(constants)).sum() for batch in batches)


def improve(batches: list[Batch], constants: Constants, names: Sequence[str]) -> Constants:
    """One Gauss-Newton step, with the derivatives taken by finite differences."""
    gradient, information = np.zeros(len(names)), DAMPING * np.eye(len(names))
    total = sum(batch.weights.sum() for batch in batches)
    for batch in batches:
        current, weights = batch.log_probabilities(constants), batch.weights / total
        nudged = np.array([batch.log_probabilities(scaled(constants, [name], [NUDGE])) for name in names])
        derivatives = ((nudged - current) / NUDGE).reshape(len(names), -1)
        gradient += derivatives @ (weights * batch.truth).ravel()
        information += derivatives * (weights * np.exp(current)).ravel() @ derivatives.T
    step = np.linalg.solve(information, gradient)
    steps = (np.clip(length * step, -MAX_STEP, MAX_STEP) for length in (0, 0.5, 1, 2))
    return min((scaled(constants, names, each) for each in steps), key=lambda each: loss(batches, each))


def fit(pools: Sequence[Pool], constants: Constants, episodes: int, rounds: int) -> Constants:
    """Start from `constants`. One that is 0 stays so, which ablates its term."""
    supports = dict.fromkeys(case.shots for case in USUAL if all(case.shots))
    single = [draw_batch(pools, Case("", shots, "balanced", 5), 3 * episodes, 1, True) for shots in supports]
    folders = [
        draw_batch(pools, case, episodes, weight, False)
        for case in FIVE_WAY
        if (weight := MIX_WEIGHTS.get(case.mix, 1))
    ]
    for case in USUAL:
        if case not in FIVE_WAY and all(case.shots):
            weight, count = GROUP_WEIGHTS.get(case.group, OTHER_WEIGHT), episodes
            folders.append(
                draw_batch(pools, case, count if weight >= 1 else max(2, count // 4), weight, False)
            )
    for batches, names in (single, INDUCTIVE), (folders, TRANSDUCTIVE):
        for _ in range(rounds):
            constants = improve(batches, constants, names)
    return constants


def main() -> None:
    arguments = parser(__doc__, episodes=20)
    arguments.add_argument("--rounds", type=int, default=4)
    options = arguments.parse_args()
    for name, value in fit(load_pools(options), FITTED, options.episodes, options.rounds)._asdict().items():
        print(f"{name}: float = {float(f'{value:.3g}')}")


if __name__ == "__main__":
    main()

"""Fit the default solver's constants by likelihood, through the product's own code.

Gauss-Newton steps start from the current values and maximise the likelihood of the queries' true classes.
There are three stages: the regression's constants on single queries, those that decide the labels in a
folder, and the one that calibrates a folder's confidence.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.accuracy.cases import FIVE_WAY, USUAL, Case
from benchmarks.accuracy.pools import Pool, load_pools, parser
from edgefsl.evaluation.metrics import recall_weights
from edgefsl.solvers import SolverOptions, tim_adm
from edgefsl.solvers.constants import FITTED, Constants
from edgefsl.solvers.graph import build_graph, variance_within
from edgefsl.solvers.ridge import ridge_scores
from edgefsl.solvers.task import GramTask, softmax

INDUCTIVE = ("ridge_penalty", "small_class_boost", "logit_scale")
TRANSDUCTIVE = tuple(name for name in Constants._fields if name not in INDUCTIVE)
SINGLE_SHOTS = [(1,) * 5, (5,) * 5, (1, 1), (5, 5), (1,) * 10, (5,) * 10, (20,) * 3]
SINGLE_SHOTS += [(2, 1), (5, 1), (30, 1), (20, 3), (45, 8), (30, 30, 1, 1, 1), (10, 5, 3, 2, 1)]
MIX_WEIGHTS = {"balanced": 4, "dirichlet": 4, "rare": 4, "two-classes": 3, "skewed": 2, "few": 1}
MIX_WEIGHTS |= {"one-class": 0.5}  # it rewards overlooking the other classes
OTHER_WEIGHT = 0.25  # of a case that is not 5-way at 1 or 5 shots
# The chance that an answer is unrelated to the truth. With it the likelihood follows the number of errors,
# and not the few episodes whose classes swap places.
OUTLIERS = 0.6
NUDGE, MAX_STEP, DAMPING = 0.01, 0.5, 1e-4  # in the constants' logarithms


class Batch(NamedTuple):
    task: GramTask  # standardised, if `inductive`
    truth: np.ndarray  # (B, K, Q) one-hot
    weights: np.ndarray  # (B, 1, Q) of each answer
    inductive: bool
    outliers: float = 0

    def log_probabilities(self, constants: Constants) -> np.ndarray:
        task = self.task
        if self.inductive:
            within = variance_within(task.gram[..., : task.examples, : task.examples], task.onehot)
            solved = softmax(constants.logit_scale * ridge_scores(task, within, constants))
        else:
            solved = tim_adm.solve(task, SolverOptions(), constants)
        return np.log((1 - self.outliers) * solved + self.outliers / task.classes + 1e-30)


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
    # In the `rare` mix each class counts equally, or the fit would learn to overlook rare classes.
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


def improve(batches: list[Batch], constants: Constants, names: Sequence[str], rounds: int) -> Constants:
    """Gauss-Newton steps on the constants `names`, with the derivatives taken by finite differences."""
    total = sum(batch.weights.sum() for batch in batches)
    for _ in range(rounds):
        gradient, information = np.zeros(len(names)), DAMPING * np.eye(len(names))
        for batch in batches:
            current, weights = batch.log_probabilities(constants), batch.weights / total
            nudged = np.array([batch.log_probabilities(scaled(constants, [name], [NUDGE])) for name in names])
            derivatives = ((nudged - current) / NUDGE).reshape(len(names), -1)
            gradient += derivatives @ (weights * batch.truth).ravel()
            information += derivatives * (weights * np.exp(current)).ravel() @ derivatives.T
        step = np.linalg.solve(information, gradient)
        steps = (np.clip(length * step, -MAX_STEP, MAX_STEP) for length in (0, 0.5, 1, 2))
        constants = min((scaled(constants, names, each) for each in steps), key=partial(loss, batches))
    return constants


def fit(pools: Sequence[Pool], constants: Constants, episodes: int, rounds: int) -> Constants:
    """Start from `constants`. One that is 0 stays so, which ablates its term."""
    single = [draw_batch(pools, Case("", shots, "balanced", 5), episodes, 1, True) for shots in SINGLE_SHOTS]
    constants = improve(single, constants, INDUCTIVE, rounds)

    folders = []
    for case in USUAL:
        if all(case.shots) and case.mix in MIX_WEIGHTS:
            weight = MIX_WEIGHTS[case.mix] * (1 if case in FIVE_WAY else OTHER_WEIGHT)
            count = max(2, round(episodes * min(weight, 1)))
            folders.append(draw_batch(pools, case, count, weight, False))
    # The outliers make for sharper logits than are calibrated, so this stage gets a scale of its own.
    noisy = [batch._replace(outliers=OUTLIERS) for batch in folders]
    sharper = constants._replace(logit_scale=2 * constants.logit_scale, softening=constants.softening / 2)
    deciding = improve(noisy, sharper, (*TRANSDUCTIVE, "logit_scale"), rounds)
    constants = deciding._replace(logit_scale=constants.logit_scale, softening=constants.softening)
    return improve(folders, constants, ["softening"], rounds)


def main() -> None:
    arguments = parser(__doc__, episodes=40)
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    for name, value in fit(load_pools(options), FITTED, options.episodes, options.rounds)._asdict().items():
        print(f"{name}: float = {float(f'{value:.3g}')}")


if __name__ == "__main__":
    main()

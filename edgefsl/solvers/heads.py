"""The head that classifies images by their pooled features."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgefsl._util.blas import one_blas_thread
from edgefsl.errors import InputError
from edgefsl.solvers.calibration import calibrated_threshold
from edgefsl.solvers.confidence import fit_temperature, softened
from edgefsl.solvers.dispatch import Solver
from edgefsl.solvers.duplicates import duplicate_groups, merge_groups
from edgefsl.solvers.features import Features
from edgefsl.solvers.kernel import Kernel
from edgefsl.solvers.novelty import FALSE_REJECTS, Novelty
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.ridge import LinearClassifier
from edgefsl.solvers.task import sigmoid

log = logging.getLogger(__name__)

UNKNOWN = -1  # the answer for an image that fits no class
MAX_ROWS_ON_ONE_THREAD = 1000  # examples and queries; such a task takes milliseconds
BLOCK = 2048  # queries compared with every example at a time
LONE_CLASS_LOGIT = 3.0  # at a novelty of 0: a confidence of 95%, which falls to 50% at the threshold
# An image is idle if its distance to the nearest idle example is under this share of that to the nearest
# other. Compression, noise and light leave an empty belt under about 0.6; an unknown object gives about 1.
MAX_IDLE_RATIO, IDLE_SHARPNESS = 0.75, 10.0


class Scores(NamedTuple):
    """A head's answers for Q images. `Prediction` says what each part means."""

    probabilities: np.ndarray  # (Q, K)
    novelty: np.ndarray | None  # (Q,) about 0 for an image of a known class, and higher for an unknown one
    answers: np.ndarray  # (Q,) a class, or UNKNOWN
    confidence: np.ndarray  # (Q,)
    nearest: np.ndarray  # (Q,) an example's row


@dataclass(eq=False)
class PooledHead:
    """Classifies images by their pooled vectors, on any thread. Its parts are fitted at their first use.

    Args:
        support: The features of S examples.
        targets: Their classes (S,), which cover 0 to K - 1.
        spread: The backbone's typical spread within a class, from its bundle.
        options: The solver.
        alone: Predict each query on its own (inductively), whatever else is in the batch.
        adapted: What `adapt` gave for these examples. It predicts each query on its own.
        augmented: Altered copies of all the examples, in their order, for the solver to learn from too.
        kernel: An accelerator, which solves the tasks that it takes. NumPy solves the rest.
        idle: The class of the empty scene, which is told apart first. It must not be the only class.
        calibration: The novelty of known images, which then sets the threshold.
        ratio: Multiplies the threshold where there is no calibration.
    """

    support: Features
    targets: np.ndarray
    spread: float
    options: SolverOptions = SolverOptions()  # noqa: RUF009
    _: KW_ONLY
    alone: bool = False
    adapted: LinearClassifier | None = None
    augmented: Sequence[Features] = ()
    kernel: Kernel | None = None
    idle: int | None = None
    calibration: np.ndarray | None = None
    ratio: float = 1.0

    def __post_init__(self) -> None:
        if self.alone and not self.options.is_default:
            raise InputError("images predicted alone go to a fixed classifier, which takes no solver options")
        if self.adapted and not self.options.is_default:
            log.warning("These solver options start from the examples, and leave the adaptation unused")
        self.classes = int(self.targets.max()) + 1
        # The solver learns from these rows, with their classes numbered as if there were no idle one.
        self._rows = slice(None) if self.idle is None else self.targets != self.idle
        self._objects = self.support[self._rows]
        self._labels = np.unique(self.targets[self._rows], return_inverse=True)[1]

    def predict(
        self, queries: Features, false_rejects: float = FALSE_REJECTS, reject: bool = False
    ) -> Scores:
        """Score the queries. With `reject`, one that fits no class is UNKNOWN."""
        is_small = len(self.support) + len(queries) <= MAX_ROWS_ON_ONE_THREAD
        with one_blas_thread() if is_small else nullcontext():
            probabilities, novelty = self.classify(queries)
            threshold = self.threshold(false_rejects) if reject else np.inf
            nearest, _ = _nearest(queries, self.support)
        if self.classes == 1:
            logits = LONE_CLASS_LOGIT * (1 - np.maximum(novelty, 0) / max(threshold, 1e-6))
            probabilities = sigmoid(logits[:, None])
        answers = np.where(novelty > threshold, UNKNOWN, probabilities.argmax(axis=1))
        return Scores(probabilities, novelty, answers, probabilities.max(axis=1), nearest)

    def threshold(self, false_rejects: float = FALSE_REJECTS) -> float:
        """The novelty above which an image is unknown."""
        if self.calibration is not None:
            return calibrated_threshold(self.calibration, false_rejects)
        threshold = self.ratio * self._novelty.threshold(false_rejects)
        return threshold if self.idle is None else max(threshold, 0.0)  # the empty scene's novelty is 0

    def classify(self, queries: Features) -> tuple[np.ndarray, np.ndarray]:
        """The queries' probabilities (Q, K) and novelty (Q,)."""
        if self.idle is None:
            return self._classify_objects(queries)
        # A solver would take the one view of the empty scene for a class as varied as the others, and give
        # it every image that is unlike those. So an image is idle only if it is clearly nearest to that view.
        scene = self.support[self.targets == self.idle]
        ratios = _nearest(queries, scene)[1] / _nearest(queries, self._objects)[1]
        chances = sigmoid(IDLE_SHARPNESS * np.log(MAX_IDLE_RATIO / ratios))
        probabilities = np.repeat((1 - chances[:, None]) / (self.classes - 1), self.classes, axis=1)
        probabilities[:, self.idle] = chances
        novelty = np.zeros_like(chances)
        if (busy := chances < 0.5).any():
            rows, novelty[busy] = self._classify_objects(queries[busy])
            probabilities[busy] = np.insert(rows, self.idle, 0, axis=1)
        return probabilities, novelty

    def _classify_objects(self, queries: Features) -> tuple[np.ndarray, np.ndarray]:
        transductive = self.options.takes_prior and not self._solver.inductive
        probabilities = softened(self._solver.probabilities(queries.pooled), self._temperature)
        return probabilities, self._novelty.scores(queries.pooled, transductive=transductive)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """One feature and one class for each group of near-duplicates."""
        groups = duplicate_groups(self._objects, self._labels, self.spread)
        return merge_groups(self._objects.pooled, self._labels, groups)

    @cached_property
    def _novelty(self) -> Novelty:
        return Novelty(*self._distinct, self.spread)

    @cached_property
    def _temperature(self) -> float:
        return fit_temperature(*self._distinct) if self.options.estimates_prior else 1.0

    @cached_property
    def _solver(self) -> Solver:
        options, adapted = self.options, None
        if not options.estimates_prior:  # the papers' methods take the examples as they come
            views = [view.pooled[self._rows] for view in (self.support, *self.augmented)]
            return Solver(np.concatenate(views), np.tile(self._labels, len(views)), options, self.kernel)
        if self.adapted and options.is_default:
            kept = np.arange(self.classes) != self.idle
            adapted = LinearClassifier(self.adapted.weights[kept], self.adapted.bias[kept])
        return Solver(*self._distinct, options, self.kernel, self.alone or bool(adapted), adapted)


def _nearest(queries: Features, examples: Features) -> tuple[np.ndarray, np.ndarray]:
    """The row (Q,) of each query's nearest example, and the distance to it, which is never quite 0."""
    blocks = np.split(queries.pooled, range(BLOCK, len(queries), BLOCK))
    cosines = (block @ examples.pooled.T for block in blocks)
    rows, best = zip(*((block.argmax(axis=1), block.max(axis=1)) for block in cosines), strict=True)
    return np.concatenate(rows), np.maximum(1 - np.concatenate(best), 1e-6)

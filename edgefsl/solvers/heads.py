"""Heads, which turn features into class probabilities and novelty, and the choice between them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from edgefsl.errors import InputError
from edgefsl.solvers.dispatch import solve_task
from edgefsl.solvers.features import Features
from edgefsl.solvers.inductive import LinearClassifier, support_head
from edgefsl.solvers.kernel import Kernel
from edgefsl.solvers.novelty import Novelty
from edgefsl.solvers.options import SolverOptions

log = logging.getLogger(__name__)


class Scores(NamedTuple):
    """A head's answers for Q images."""

    probabilities: np.ndarray  # (Q, K)
    novelty: np.ndarray  # (Q,) about 0 for an image of a known class, and higher for an unknown one


class Head(Protocol):
    """A classifier that is fitted to a support set's features. It works from any thread."""

    def predict(self, queries: Features) -> Scores:
        """Score the queries."""

    def threshold(self, false_rejects: float = 0.05) -> float:
        """The novelty above which an image is unknown, as about `false_rejects` of known images are."""


def fit_head(
    support: Features,
    targets: np.ndarray,
    spread: float,
    options: SolverOptions = SolverOptions(),  # noqa: B008
    *,
    alone: bool = False,
    adapted: LinearClassifier | None = None,
    augmented: Sequence[Features] = (),
    kernel: Kernel | None = None,
) -> Head:
    """Choose the head, and where it runs. Keep it for as long as the arguments stay the same.

    Args:
        support: The features of S examples.
        targets: Their classes (S,), which cover 0 to K - 1.
        spread: The backbone's typical spread within a class, from its bundle.
        options: The solver.
        alone: Predict each query on its own (inductively), whatever else is in the batch.
        adapted: What `adapt` gave for these examples. It predicts each query on its own.
        augmented: Altered copies of all the examples, in their order, for the solver to learn from too.
        kernel: An accelerator, which solves the tasks that it takes. NumPy solves the rest.
    """
    if alone and not options.is_default:
        raise InputError("images predicted alone go to a fixed classifier, which takes no solver options")
    if adapted and not options.is_default:
        log.warning("These solver options start from the examples, and leave the adaptation unused")
    novelty = Novelty(support.pooled, targets, spread)
    if options.is_default and (alone or adapted):
        return LinearHead(adapted or support_head(support.pooled, targets), novelty)
    examples = np.concatenate([view.pooled for view in (support, *augmented)])
    return SolverHead(examples, np.tile(targets, 1 + len(augmented)), options, novelty, kernel)


@dataclass(frozen=True, eq=False)
class LinearHead:
    """Predicts each query on its own, with one matrix product."""

    classifier: LinearClassifier
    novelty: Novelty

    def predict(self, queries: Features) -> Scores:
        return Scores(self.classifier.probabilities(queries.pooled), self.novelty.scores(queries.pooled))

    def threshold(self, false_rejects: float = 0.05) -> float:
        return self.novelty.threshold


@dataclass(frozen=True, eq=False)
class SolverHead:
    """Runs a solver on each batch of queries. With a transductive one, they inform each other's answers."""

    support: np.ndarray
    targets: np.ndarray
    options: SolverOptions
    novelty: Novelty
    kernel: Kernel | None

    def predict(self, queries: Features) -> Scores:
        if len(queries) == 1 and self.options.estimates_prior:
            return self._single.predict(queries)
        probabilities = solve_task(
            self.support, self.targets, queries.pooled, self.options, kernel=self.kernel
        )
        return Scores(probabilities, self.novelty.scores(queries.pooled, together=self.options.takes_prior))

    def threshold(self, false_rejects: float = 0.05) -> float:
        return self.novelty.threshold

    @cached_property
    def _single(self) -> LinearHead:
        """What the estimated prior comes to for one query, fitted once."""
        return LinearHead(support_head(self.support, self.targets), self.novelty)

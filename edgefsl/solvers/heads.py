"""Heads, which turn features into class probabilities and novelty, and the choice between them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from edgefsl.errors import InputError
from edgefsl.solvers.dispatch import solve_task
from edgefsl.solvers.duplicates import duplicate_groups, merge_groups
from edgefsl.solvers.features import Features
from edgefsl.solvers.idle import idle_chances
from edgefsl.solvers.kernel import Kernel
from edgefsl.solvers.novelty import BLANK_NOVELTY, FALSE_REJECTS, Novelty, unmatched_blanks
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.ridge import LinearClassifier, ridge_classifier
from edgefsl.solvers.sampling import MAX_EXAMPLES
from edgefsl.solvers.task import one_hot

log = logging.getLogger(__name__)


class Scores(NamedTuple):
    """A head's answers for Q images."""

    probabilities: np.ndarray  # (Q, K)
    novelty: np.ndarray  # (Q,) about 0 for an image of a known class, and higher for an unknown one


class Head(Protocol):
    """A classifier that is fitted to a support set's features. It works from any thread."""

    def predict(self, queries: Features) -> Scores:
        """Score the queries."""

    def threshold(self, false_rejects: float = FALSE_REJECTS) -> float:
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
    idle: int | None = None,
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
        idle: The class of the empty scene, which is told apart first.
    """
    if idle is not None and targets.any():
        rows = targets != idle
        others = fit_head(
            support[rows],
            (targets - (targets > idle))[rows],
            spread,
            options,
            alone=alone,
            adapted=adapted
            and LinearClassifier(np.delete(adapted.weights, idle, 0), np.delete(adapted.bias, idle)),
            augmented=[view[rows] for view in augmented],
            kernel=kernel,
        )
        return IdleHead(others, support[~rows], support.pooled[rows], idle, int(targets.max()) + 1)
    if alone and not options.is_default:
        raise InputError("images predicted alone go to a fixed classifier, which takes no solver options")
    if adapted and not options.is_default:
        log.warning("These solver options start from the examples, and leave the adaptation unused")
    examples, labels = merge_groups(support.pooled, targets, duplicate_groups(support, targets, spread))
    novelty = Novelty(examples, labels, spread)
    if not options.estimates_prior:  # the papers' methods take the examples as they come
        examples = np.concatenate([view.pooled for view in (support, *augmented)])
        labels = np.tile(targets, 1 + len(augmented))
    head = PooledHead(examples, labels, support.thumbnails, novelty, options, kernel)
    if options.is_default and (alone or adapted or len(examples) > MAX_EXAMPLES):
        return replace(head, inductive=True, adapted=adapted)
    return head


@dataclass(frozen=True, eq=False)
class PooledHead:
    """Classifies whole images, by their pooled vectors."""

    examples: np.ndarray  # (S, D)
    targets: np.ndarray  # (S,)
    thumbnails: np.ndarray | None
    novelty: Novelty
    options: SolverOptions
    kernel: Kernel | None
    inductive: bool = False
    adapted: LinearClassifier | None = None

    def predict(self, queries: Features) -> Scores:
        pooled = queries.pooled
        # For one query, estimating the prior comes to the linear classifier, which is fitted only once.
        if self.inductive or (len(queries) == 1 and self.options.estimates_prior):
            probabilities, novelty = self._linear.probabilities(pooled), self.novelty.scores(pooled)
        else:
            probabilities = solve_task(self.examples, self.targets, pooled, self.options, self.kernel)
            novelty = self.novelty.scores(pooled, transductive=self.options.takes_prior)
        if queries.thumbnails is not None and self.thumbnails is not None:
            novelty[unmatched_blanks(queries.thumbnails, self.thumbnails)] = BLANK_NOVELTY
        return Scores(probabilities, novelty)

    def threshold(self, false_rejects: float = FALSE_REJECTS) -> float:
        return min(self.novelty.threshold(false_rejects), BLANK_NOVELTY / 2)

    @cached_property
    def _linear(self) -> LinearClassifier:
        return self.adapted or ridge_classifier(self.examples, one_hot(self.targets))


@dataclass(frozen=True, eq=False)
class IdleHead:
    """Picks out the empty scene, and leaves other images to a head that knows nothing of it."""

    others: Head
    idle_examples: Features
    other_examples: np.ndarray  # (S, D)
    idle: int
    classes: int

    def predict(self, queries: Features) -> Scores:
        chances = idle_chances(queries.pooled, self.idle_examples.pooled, self.other_examples)
        busy = chances < 0.5
        probabilities = np.repeat((1 - chances[:, None]) / (self.classes - 1), self.classes, axis=1)
        probabilities[:, self.idle] = chances
        novelty = np.zeros_like(chances)
        if queries.thumbnails is not None and self.idle_examples.thumbnails is not None:
            novelty[unmatched_blanks(queries.thumbnails, self.idle_examples.thumbnails)] = BLANK_NOVELTY
        if busy.any():
            rows, novelty[busy] = self.others.predict(queries[busy])
            probabilities[busy] = np.insert(rows, self.idle, 0, axis=1)
        return Scores(probabilities, novelty)

    def threshold(self, false_rejects: float = FALSE_REJECTS) -> float:
        return max(self.others.threshold(false_rejects), 0.0)

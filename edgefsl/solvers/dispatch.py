"""From features and options to probabilities. `choose_route` alone decides how a task is solved."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgefsl.errors import InputError
from edgefsl.solvers.checks import Rows, class_indices, unit_rows
from edgefsl.solvers.duplicates import duplicate_groups, merge_groups
from edgefsl.solvers.features import Features
from edgefsl.solvers.kernel import Kernel
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.ridge import LinearClassifier, ridge_classifier
from edgefsl.solvers.sampling import MAX_EXAMPLES, draw_sample, sample_size
from edgefsl.solvers.task import TINY, FeatureTask, one_hot


def solve(
    support_features: ArrayLike,
    labels: Iterable[Any],
    query_features: ArrayLike,
    *,
    solver: str = "tim-adm",
    prior: str = "estimated",
    iterations: int | None = None,
    tolerance: float | None = None,
    plain_loss: bool = False,
) -> np.ndarray:
    """Classify features that you already have. They are scaled to unit length.

    Args:
        support_features: The examples (S, D).
        labels: Their labels (S,): all strings, or all numbers.
        query_features: The images to classify (Q, D).
        solver: "tim-adm" or "tim-gd", which are transductive, or "prototype" or "cosine".
        prior: For the TIM solvers. "estimated" is safe on any mix of classes; "uniform" is the papers'.
        iterations: The most iterations to run. None is the solver's own default.
        tolerance: Stop once an iteration moves no probability by this much.
        plain_loss: For the cosine solver: leave out the self-compacting term, as a control.

    Returns:
        Class probabilities (Q, K). The columns follow the sorted labels.
    """
    options = SolverOptions(solver, prior, iterations, tolerance, plain_loss)
    support = unit_rows(support_features, "support")[:]
    queries = unit_rows(query_features, "query")
    if support.shape[1] != queries.shape[1]:
        raise InputError(
            f"the support features have {support.shape[1]} dimensions, the query features {queries.shape[1]}"
        )
    targets = class_indices(labels, len(support))
    if options.estimates_prior and targets.any():
        support, targets = merge_groups(support, targets, duplicate_groups(Features(support), targets, 0))
    return solve_task(support, targets, queries, options)


def solve_task(
    support: np.ndarray,
    targets: np.ndarray,
    queries: Rows,
    options: SolverOptions,
    kernel: Kernel | None = None,
) -> np.ndarray:
    """`solve` without its checks. `Solver` describes the arguments."""
    return Solver(support, targets, options, kernel).probabilities(queries)


class Route(Enum):
    LINEAR = auto()  # a fixed classifier, which predicts each query on its own
    SAMPLED = auto()  # solve a sample of the queries, and extend its answers to the rest
    KERNEL = auto()  # the whole task, on the accelerator
    NUMPY = auto()  # the whole task, on the CPU


def choose_route(
    examples: int, queries: int, classes: int, options: SolverOptions, kernel: Kernel | None, tasks: int = 1
) -> Route:
    """How to solve a number of `tasks` of this size."""
    if options.estimates_prior:
        if queries == 1 or examples > MAX_EXAMPLES:  # for one query, the estimate is the linear classifier
            return Route.LINEAR
        if queries > sample_size(classes):
            return Route.SAMPLED
    return (
        Route.KERNEL if kernel and kernel.takes(examples, queries, classes, options, tasks) else Route.NUMPY
    )


@dataclass(eq=False)
class Solver:
    """Classifies any number of batches by one set of examples.

    Args:
        support: The examples' unit float32 features (S, D).
        targets: Their classes (S,), which cover 0 to K - 1.
        options: The method.
        kernel: An accelerator, which solves the tasks that it takes.
        inductive: Predict each query on its own, whatever else is in the batch.
        adapted: The classifier for a query on its own, in place of the examples' ridge regression.
    """

    support: np.ndarray
    targets: np.ndarray
    options: SolverOptions
    kernel: Kernel | None = None
    inductive: bool = False
    adapted: LinearClassifier | None = None

    def probabilities(self, queries: Rows) -> np.ndarray:
        """Probabilities (Q, K) for unit features (Q, D)."""
        classes, options = int(self.targets.max()) + 1, self.options
        if classes == 1 or not len(queries):
            return np.ones((len(queries), classes), np.float32)
        if self.inductive:
            return self._linear.probabilities(queries)
        route = choose_route(len(self.support), len(queries), classes, options, self.kernel)
        if route is Route.LINEAR:
            return self._linear.probabilities(queries)
        if route is Route.SAMPLED:
            return self._fitted_to_sample(queries).probabilities(queries)
        if route is Route.KERNEL and self.kernel:
            return self.kernel.solve_task(self.support, self.targets, queries[:], options)
        task = FeatureTask(self.targets, self.support, queries)
        return np.ascontiguousarray(options.method.solve(task, options).T)

    @cached_property
    def _linear(self) -> LinearClassifier:
        return self.adapted or ridge_classifier(self.support, one_hot(self.targets))

    def _fitted_to_sample(self, queries: Rows) -> LinearClassifier:
        """The linear classifier, plus a linear fit to what solving a sample of the queries adds to it."""
        linear = self._linear
        sample = draw_sample(queries, sample_size(len(linear.bias)))
        solved = self.options.method.solve(FeatureTask(self.targets, self.support, *sample), self.options)
        gains = np.log(solved + TINY) - linear.logits(sample.features)
        correction = sample.extend(gains - gains.mean(axis=0))
        return LinearClassifier(linear.weights + correction.weights, linear.bias + correction.bias)

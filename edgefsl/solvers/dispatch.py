"""From features and options to probabilities."""

from collections.abc import Iterable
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
    """`solve` without its checks: unit float32 features, and `targets` (S,) that cover 0 to K - 1."""
    classes = int(targets.max()) + 1
    if classes == 1 or not len(queries):
        return np.ones((len(queries), classes), np.float32)
    if options.estimates_prior and len(support) > MAX_EXAMPLES:
        return ridge_classifier(support, one_hot(targets)).probabilities(queries)
    if options.estimates_prior and len(queries) > sample_size(classes):
        return _classifier_for_folder(support, targets, queries, options).probabilities(queries)
    if kernel and kernel.takes(len(support), len(queries), classes, options):
        return kernel.solve_task(support, targets, queries[:], options)
    return np.ascontiguousarray(options.method.solve(FeatureTask(targets, support, queries), options).T)


def _classifier_for_folder(
    support: np.ndarray, targets: np.ndarray, queries: Rows, options: SolverOptions
) -> LinearClassifier:
    """The examples' own classifier, plus a linear fit to what solving a sample of the queries adds to it."""
    alone = ridge_classifier(support, one_hot(targets))
    sample = draw_sample(queries, sample_size(len(alone.bias)))
    solved = options.method.solve(FeatureTask(targets, support, *sample), options)
    gains = np.log(solved + TINY) - alone.logits(sample.features)
    correction = sample.extend(gains - gains.mean(axis=0))
    return LinearClassifier(alone.weights + correction.weights, alone.bias + correction.bias)

"""From features and options to probabilities."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgefsl.errors import InputError
from edgefsl.solvers.checks import Rows, class_indices, unit_rows
from edgefsl.solvers.chunks import MAX_EXAMPLES, chunk_size, in_chunks
from edgefsl.solvers.inductive import support_head
from edgefsl.solvers.kernel import Kernel
from edgefsl.solvers.methods import run_solver
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.task import FeatureTask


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
    """Class probabilities (Q, K) for the queries (Q, D), given examples (S, D) and their labels (S,).

    Columns follow the sorted labels. Features are scaled to unit length.
    """
    options = SolverOptions(solver, prior, iterations, tolerance, plain_loss)
    support = unit_rows(support_features, "support")[:]
    queries = unit_rows(query_features, "query")
    if support.shape[1] != queries.shape[1]:
        raise InputError(
            f"the support features have {support.shape[1]} dimensions, the query features {queries.shape[1]}"
        )
    return solve_task(support, class_indices(labels, len(support)), queries, options)


def solve_task(
    support: np.ndarray,
    targets: np.ndarray,
    queries: Rows,
    options: SolverOptions,
    *,
    kernel: Kernel | None = None,
    gpu: bool = False,
) -> np.ndarray:
    """`solve` without its checks: unit float32 features, and `targets` (S,) that cover 0 to K - 1."""
    if gpu:  # until the callers pass a kernel
        from edgefsl.backends.cuda import solver as kernel  # type: ignore
    classes = int(targets.max()) + 1
    if classes == 1 or not len(queries):
        return np.ones((len(queries), classes), np.float32)
    if not options.estimates_prior:
        return _solve_whole(support, targets, queries, options, kernel)
    if len(support) > MAX_EXAMPLES:
        return support_head(support, targets).probabilities(queries)
    size = chunk_size(len(support), classes)
    return in_chunks(lambda chunk: _solve_whole(support, targets, chunk, options, kernel), queries, size)


def _solve_whole(
    support: np.ndarray, targets: np.ndarray, queries: Rows, options: SolverOptions, kernel: Kernel | None
) -> np.ndarray:
    if kernel and kernel.takes(len(support), len(queries), int(targets.max()) + 1, options):
        return kernel.solve_task(support, targets, queries[:], options)
    return np.ascontiguousarray(run_solver(FeatureTask(targets, support, queries), options).T)

"""Dealing many queries into chunks by their content, so that cost is linear and order plays no part."""

from collections.abc import Callable

import numpy as np

from edgefsl.solvers.checks import Rows
from edgefsl.solvers.task import BLOCK

SMALLEST_CHUNK, LARGEST_CHUNK = 128, 2048
QUERIES_PER_CLASS = 20
MAX_EXAMPLES = 2048  # past this, the queries add little to what the examples say, and a graph is too large


def chunk_size(examples: int, classes: int) -> int:
    """The most queries that share one neighbour graph."""
    return min(max(SMALLEST_CHUNK, QUERIES_PER_CLASS * classes, examples), LARGEST_CHUNK)


def content_keys(features: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each row of `features` (..., N, D): unrelated to its class, equal for copies."""
    direction = np.random.default_rng(0).normal(scale=100, size=features.shape[-1])
    # Unlike BLAS, einsum rounds a row in the same way wherever it stands.
    return np.einsum("...d,d->...", np.ascontiguousarray(features), direction) % 1


def shuffled_by_content(queries: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows' indices, in an order that their content alone sets; and each row's place in it."""
    keys = np.concatenate([content_keys(queries[at : at + BLOCK]) for at in range(0, len(queries), BLOCK)])
    _, distinct, places = np.unique(keys, return_index=True, return_inverse=True)
    return distinct, places


def in_chunks(function: Callable[[np.ndarray], np.ndarray], queries: Rows, size: int) -> np.ndarray:
    """`function`'s answers (Q, ...) for all `queries` (Q, D), of which it gets at most `size` at a time."""
    if len(queries) <= size:
        return function(queries[:])
    distinct, places = shuffled_by_content(queries)
    chunks = np.array_split(distinct, -(-len(distinct) // size))
    return np.concatenate([function(queries[chunk]) for chunk in chunks])[places]

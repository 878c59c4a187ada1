"""A task's images, seen through their dot products.

Class weights stay in the span of the N images (S examples, then Q queries), so solvers hold them as
coefficients (..., K, N). One piece of code then serves the Gram matrix and the features, one task or a
batch. Classes come before images in every array, which lets NumPy reduce over them along whole rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import numpy as np

from edgefsl.solvers.checks import Rows

GRAM_IMAGES = 512  # past this, products with the features cost less than a Gram matrix
BLOCK = 8192  # queries read at a time
TINY = 1e-12


class Task(ABC):
    def __init__(
        self, targets: np.ndarray, size: int, batch: tuple[int, ...], presence: np.ndarray | None
    ) -> None:
        self.targets = targets  # (S,) class indices, the same for every task of a batch
        self.onehot = one_hot(targets)  # (K, S)
        self.shots = self.onehot.sum(axis=1, keepdims=True)  # (K, 1)
        self.classes, self.examples = self.onehot.shape
        self.size = size
        self.queries = size - self.examples
        self.batch = batch
        # (1, Q) how much each query counts: less than 1 only at the edge of a large folder's sample
        self.presence = np.ones((1, self.queries), np.float32) if presence is None else presence
        # The matrix product. On one task's small arrays, `dot` takes a third of the time of `@`.
        self.product: Callable[[np.ndarray, np.ndarray], np.ndarray] = np.matmul if batch else np.ndarray.dot

    @abstractmethod
    def dots(self, coefficients: np.ndarray) -> np.ndarray:
        """The dot products (..., K, N) of the weights that `coefficients` stand for with every image."""

    @abstractmethod
    def with_gram(self) -> "GramTask":
        """The same task, on its Gram matrix."""

    def cheapest(self) -> "Task":
        return self.with_gram() if self.size <= GRAM_IMAGES else self

    def class_means(self) -> np.ndarray:
        """The coefficients (..., K, N) of each class's mean example."""
        coefficients = np.zeros((*self.batch, self.classes, self.size), np.float32)
        coefficients[..., : self.examples] = self.onehot / self.shots
        return coefficients

    def logits(self, coefficients: np.ndarray) -> np.ndarray:
        """-|z - w|² / 2 for every weight w and query z, (..., K, Q), less what all classes share."""
        dots = self.dots(coefficients)
        return dots[..., self.examples :] - 0.5 * row_dots(dots, coefficients)


class GramTask(Task):
    def __init__(self, targets: np.ndarray, gram: np.ndarray, presence: np.ndarray | None = None) -> None:
        super().__init__(targets, gram.shape[-1], gram.shape[:-2], presence)
        self.gram = gram  # (..., N, N)

    @classmethod
    def drawn(cls, gram: np.ndarray, indices: np.ndarray, targets: np.ndarray) -> "GramTask":
        """A batch of the images `indices` (B, N), out of the Gram matrix (M, M) of them all."""
        return cls(targets, gram.take(indices[..., None] * len(gram) + indices[:, None]))

    def dots(self, coefficients: np.ndarray) -> np.ndarray:
        return self.product(coefficients, self.gram)

    def with_gram(self) -> "GramTask":
        return self


class FeatureTask(Task):
    """A task on its unit features, (..., S, D) and (..., Q, D), which it does not copy."""

    def __init__(
        self, targets: np.ndarray, support: np.ndarray, queries: Rows, presence: np.ndarray | None = None
    ) -> None:
        super().__init__(targets, support.shape[-2] + queries.shape[-2], support.shape[:-2], presence)
        self.support = support
        self._queries = queries

    def weights(self, coefficients: np.ndarray) -> np.ndarray:
        """The weights (..., K, D) that `coefficients` stand for."""
        return sum(coefficients[..., span] @ rows for span, rows in self._blocks())  # type: ignore[return-value]

    def project(self, weights: np.ndarray) -> np.ndarray:
        """The dot products (..., K, N) of `weights` (..., K, D) with every image."""
        dots = np.empty((*weights.shape[:-1], self.size), np.float32)
        for span, rows in self._blocks():
            dots[..., span] = transposed(rows @ transposed(weights))  # BLAS is twice as fast this way round
        return dots

    def dots(self, coefficients: np.ndarray) -> np.ndarray:
        return self.project(self.weights(coefficients))

    def with_gram(self) -> GramTask:
        # Block by block: joining the features first would take longer than multiplying them.
        gram = np.empty((*self.batch, self.size, self.size), np.float32)
        for (down, left), (across, right) in combinations_with_replacement(self._blocks(), 2):
            gram[..., down, across] = products = left @ transposed(right)
            gram[..., across, down] = transposed(products)
        return GramTask(self.targets, gram, self.presence)

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        yield slice(self.examples), self.support
        for start in range(0, self.queries, BLOCK):
            span = slice(self.examples + start, self.examples + start + BLOCK)
            yield span, self._queries[..., start : start + BLOCK, :]


class Convergence:
    """Early stopping. A task of a batch is done once an iteration moves no probability by `tolerance`."""

    def __init__(self, tolerance: float | None) -> None:
        self._tolerance = tolerance
        self._previous: np.ndarray | None = None
        self._done: np.ndarray | None = None

    def reached(self, probabilities: np.ndarray) -> bool:
        """Whether every task is done, given this iteration's `probabilities` (..., K, Q)."""
        if not self._tolerance:
            return False
        previous, self._previous = self._previous, probabilities
        if previous is None:
            return False
        self._done = np.abs(probabilities - previous).max(axis=(-2, -1), keepdims=True) < self._tolerance
        return bool(self._done.all())

    def advance(self, weights: np.ndarray, stepped: np.ndarray) -> np.ndarray:
        """`stepped`, except for the tasks that are done. Those keep their `weights`, and so stay done."""
        return stepped if self._done is None else np.where(self._done, weights, stepped)


def one_hot(targets: np.ndarray) -> np.ndarray:
    return (targets == np.arange(targets.max() + 1)[:, None]).astype(np.float32)


def transposed(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-1, -2)


def row_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The dot product of each pair of rows, (..., K, 1)."""
    return (left[..., None, :] @ right[..., None])[..., 0]


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities over the classes of `scores` (..., K, N)."""
    odds = np.exp(scores - scores.max(axis=-2, keepdims=True))
    odds /= odds.sum(axis=-2, keepdims=True)
    return odds


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)

"""Ridge regression on the examples: the default solver's answer for a query on its own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgefsl.solvers.checks import Rows
from edgefsl.solvers.constants import FITTED, Constants
from edgefsl.solvers.task import BLOCK, GramTask, row_dots, softmax, transposed

MIN_VARIANCE = 1e-4  # float32 dot products cannot resolve examples that lie closer
EXAMPLES_PER_BLOCK = 512  # many examples are never copied whole


@dataclass(frozen=True, eq=False)
class LinearClassifier:
    """A fixed classifier, which predicts each query on its own."""

    weights: np.ndarray  # (K, D) float32
    bias: np.ndarray  # (K,) float32

    def logits(self, queries: Rows) -> np.ndarray:
        """Logits (K, Q) for unit features (Q, D)."""
        logits = np.empty((len(self.bias), len(queries)), np.float32)
        for start in range(0, len(queries), BLOCK):
            logits[:, start : start + BLOCK] = (queries[start : start + BLOCK] @ self.weights.T + self.bias).T
        return logits

    def probabilities(self, queries: Rows) -> np.ndarray:
        """Probabilities (Q, K) for unit features (Q, D)."""
        return np.ascontiguousarray(softmax(self.logits(queries)).T)


def centre_shares(membership: np.ndarray) -> np.ndarray:
    """Each example's share a (S,) in the centre of the support set, where the classes count equally."""
    return (membership / membership.sum(axis=1, keepdims=True)).mean(axis=0)


def variance_about(centre_square: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The unbiased variance σ² of unit examples, from the squared length of their centre."""
    return np.maximum((1 - centre_square) / (1 - shares @ shares), MIN_VARIANCE)


def small_class_boost(shots: np.ndarray, within: np.ndarray, constants: Constants) -> np.ndarray:
    """Regression underrates a class with few examples, the more so as they vary `within` their classes."""
    return constants.small_class_boost / (1 - 1 / len(shots)) * (1 + within) / np.sqrt(1 + shots)


def ridge_scores(task: GramTask, within: np.ndarray, constants: Constants) -> np.ndarray:
    """The scores r (..., K, Q) of a standardised task."""
    among_examples, to_queries = np.split(task.gram[..., : task.examples, :], [task.examples], axis=-1)
    system = among_examples + constants.ridge_penalty * np.eye(task.examples, dtype=np.float32)
    outputs = np.broadcast_to(task.onehot.T - 1 / task.classes, (*task.batch, task.examples, task.classes))
    coefficients = np.linalg.solve(system, outputs)
    return transposed(coefficients) @ to_queries + small_class_boost(task.shots, within, constants)


def ridge_classifier(features: np.ndarray, membership: np.ndarray) -> LinearClassifier:
    """The classifier whose logits are κ r, from unit `features` (S, D).

    Each column of `membership` (K, S) holds how much one row of `features` counts, at that row's class.
    """
    if len(membership) == 1:
        return LinearClassifier(np.zeros_like(features[:1]), np.zeros(1, np.float32))
    shares = centre_shares(membership)
    centre = shares @ features
    variance = float(variance_about(centre @ centre, shares))
    regression = Regression(features, FITTED.ridge_penalty * variance, centre, membership.sum(axis=0))
    weights = regression.weights(np.sign(membership.T) - 1 / len(membership))
    shots = membership.sum(axis=1)
    scatter = (shots - np.square(membership @ features).sum(axis=1) / shots).sum() / variance
    within = np.clip(scatter / max((shots - 1).sum(), 1), 0, 1)
    # Many light rows make a steadier mean than their weight says. A heavier class still outweighs them.
    sizes = shots**2 / np.square(membership).sum(axis=1)
    effective_shots = np.minimum(sizes, shots / shots.max() * sizes.max())
    bias = small_class_boost(effective_shots, within, FITTED) - weights @ centre
    return LinearClassifier(FITTED.logit_scale * weights, FITTED.logit_scale * bias)


class Regression:
    """Ridge regression from `inputs` (S, D) less their `centre`, each counting as its `mass` (S,) says.

    It solves the smaller of the two equivalent systems, S × S or D × D.
    """

    def __init__(
        self, inputs: np.ndarray, penalty: float, centre: np.ndarray | int = 0, mass: np.ndarray | None = None
    ) -> None:
        self._inputs, self._penalty, self._centre = inputs, penalty, centre
        self._emphasis = np.sqrt(np.ones(len(inputs), np.float32) if mass is None else mass)[:, None]
        self._few = len(inputs) <= inputs.shape[1]

    def weights(self, outputs: np.ndarray) -> np.ndarray:
        """The weights (K, D) that best give `outputs` (S, K)."""
        outputs = self._emphasis * outputs
        if self._few:
            return self._combine(np.linalg.solve(self._system(), outputs))
        return np.linalg.solve(self._system(), self._combine(outputs).T).T

    def held_out(self, outputs: np.ndarray) -> np.ndarray:
        """The output (S, K) that each input would get, had it been left out."""
        inverse, emphasised = np.linalg.inv(self._system()), self._emphasis * outputs
        if self._few:
            return outputs - inverse @ emphasised / inverse.diagonal()[:, None] / self._emphasis
        weights = inverse @ self._combine(emphasised).T
        errors = [
            (emphasised[block] - rows @ weights) / (1 - row_dots(rows @ inverse, rows))
            for block, rows in self._blocks()
        ]
        return outputs - np.concatenate(errors) / self._emphasis

    def _system(self) -> np.ndarray:
        if self._few:
            rows = self._emphasis * (self._inputs - self._centre)
            system = rows @ rows.T
        else:
            system = sum(rows.T @ rows for _, rows in self._blocks())
        system[np.diag_indices_from(system)] += self._penalty
        return system

    def _combine(self, coefficients: np.ndarray) -> np.ndarray:
        """The sums (K, D) of the inputs, by `coefficients` (S, K)."""
        return sum(coefficients[block].T @ rows for block, rows in self._blocks())  # type: ignore[return-value]

    def _blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(self._inputs), EXAMPLES_PER_BLOCK):
            block = slice(start, start + EXAMPLES_PER_BLOCK)
            yield block, self._emphasis[block] * (self._inputs[block] - self._centre)

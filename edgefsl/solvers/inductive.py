"""A fixed classifier that judges each image alone."""

from dataclasses import dataclass

import numpy as np

from edgefsl.solvers.checks import Rows
from edgefsl.solvers.constants import FITTED, Settings
from edgefsl.solvers.ridge import class_boost, ridge_classifier, share_within
from edgefsl.solvers.task import BLOCK, one_hot, softmax


@dataclass(frozen=True, eq=False)
class LinearClassifier:
    weights: np.ndarray  # (K, D) float32
    bias: np.ndarray  # (K,) float32

    def probabilities(self, queries: Rows) -> np.ndarray:
        """Calibrated probabilities (Q, K) for unit features (Q, D)."""
        answers = np.empty((len(queries), len(self.bias)), np.float32)
        for start in range(0, len(queries), BLOCK):
            block = slice(start, start + BLOCK)
            answers[block] = softmax(self.weights @ queries[block].T + self.bias[:, None]).T
        return answers


def ridge_head(
    features: np.ndarray, membership: np.ndarray, shots: np.ndarray, within: float
) -> LinearClassifier:
    """The arguments are as for `ridge_classifier` and `class_boost`."""
    weights, bias = ridge_classifier(features, membership, FITTED.ridge_penalty)
    bias += class_boost(Settings.of(shots, FITTED).small_class_boost, within, shots)
    sharpness = FITTED.ridge_weight_alone * FITTED.alone_sharpness
    return LinearClassifier(sharpness * weights, sharpness * bias)


def support_head(support: np.ndarray, targets: np.ndarray) -> LinearClassifier:
    """What the default solver comes to for a single query."""
    if not targets.any():
        return LinearClassifier(np.zeros_like(support[:1]), np.zeros(1, np.float32))
    onehot = one_hot(targets)
    return ridge_head(support, onehot, onehot.sum(axis=1), share_within(support, onehot))

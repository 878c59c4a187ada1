"""Temperature scaling on held-out examples, for classes that the network can hardly tell apart.

The default solver's scale suits typical classes. On good parts against faint defects it would be 90% sure,
and 60% right.
"""

import numpy as np

from edgefsl.solvers.ridge import ridge_classifier
from edgefsl.solvers.task import one_hot

FOLDS = 5
MAX_HELD_OUT = 256  # examples; more would add time and little else
TEMPERATURES = np.geomspace(1, 20, 100)
TYPICAL_TEMPERATURE = 1.5  # of an ordinary task: cross-validation has fewer shots, so it overestimates


def held_out_logits(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each example's logits (K, S), from a classifier that did not see it. NaN if it has no classmate."""
    onehot = one_hot(targets)
    folds = np.where(np.bincount(targets)[targets] > 1, _places(targets) % FOLDS, -1)
    logits = np.full(onehot.shape, np.nan, np.float32)
    for fold in set(folds) - {-1}:
        out = folds == fold
        logits[:, out] = ridge_classifier(features[~out], onehot[:, ~out]).logits(features[out])
    return logits


def fit_temperature(features: np.ndarray, targets: np.ndarray) -> float:
    """What to divide the logits by: 1, unless the examples (S, D) show that the answers are too sure."""
    kept = _places(targets) <= max(MAX_HELD_OUT // (targets.max() + 1), 1)
    logits, targets = held_out_logits(features[kept], targets[kept]), targets[kept]
    has_classmates = ~np.isnan(logits[0])
    logits, targets = logits[:, has_classmates], targets[has_classmates]
    scaled = (logits - logits.max(axis=0)) / TEMPERATURES[:, None, None]
    losses = np.log(np.exp(scaled).sum(axis=1)) - scaled[:, targets, np.arange(len(targets))]
    best = TEMPERATURES[(losses.sum(axis=1) + np.log(TEMPERATURES)).argmin()]  # the prior is 1 / T
    return max(float(best) / TYPICAL_TEMPERATURE, 1.0)


def softened(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Probabilities (Q, K) at a temperature. The order of the classes stays."""
    if temperature == 1:
        return probabilities
    powers = probabilities ** (1 / temperature)
    return powers / powers.sum(axis=1, keepdims=True)


def _places(targets: np.ndarray) -> np.ndarray:
    """Each example's place (S,) within its class, from 1."""
    onehot = one_hot(targets)
    return (onehot * onehot.cumsum(axis=1)).sum(axis=0)

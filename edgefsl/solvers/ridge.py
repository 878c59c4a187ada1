"""Ridge regression on the examples: the default solver's answer for an image that is judged alone."""

import numpy as np

from edgefsl.solvers.task import GramTask, row_dots, transposed

MIN_VARIANCE = 1e-4  # float32 dot products cannot resolve examples that lie closer


def centre_coefficients(onehot: np.ndarray) -> np.ndarray:
    """The examples' shares (S,) in the centre of the support set, where each class counts equally."""
    return (onehot / onehot.sum(axis=1, keepdims=True)).mean(axis=0)


def variance_about(centre_square: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The unbiased variance of unit examples, from the squared length of their centre."""
    return np.maximum((1 - centre_square) / (1 - shares @ shares), MIN_VARIANCE)


def class_boost(boost: float, within: np.ndarray | float, shots: np.ndarray) -> np.ndarray:
    """Regression underrates a class with few examples, the more so as variance lies `within` the classes."""
    return boost * np.square(np.clip(within, 0, 1)) / np.sqrt(shots)


def ridge_scores(task: GramTask, penalty: float, boost: float) -> np.ndarray:
    """Scores (..., K, Q), from a task that `build_graph` has centred and scaled."""
    among_examples, to_queries = np.split(task.gram[..., : task.examples, :], [task.examples], axis=-1)
    coefficients = _solve(among_examples, task.onehot.T - 1 / task.classes, penalty)
    residuals = np.eye(task.examples, dtype=np.float32) - task.onehot.T @ (task.onehot / task.shots)
    scatter = (among_examples * residuals).sum(axis=(-2, -1), keepdims=True)
    within = scatter / max(task.examples - task.classes, 1)
    return transposed(coefficients) @ to_queries + class_boost(boost, within, task.shots)


def ridge_classifier(
    features: np.ndarray, membership: np.ndarray, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weights (K, D) and bias (K,) that give `ridge_scores`, without the boost, from unit features.

    Each column of `membership` (K, S) holds how much one row of `features` counts, at that row's class.
    """
    centre, variance = _centre_and_variance(features, membership)
    emphasis = np.sqrt(membership.sum(axis=0))[:, None]
    outputs = np.sign(membership.T) - 1 / len(membership)
    weights = regress(emphasis * (features - centre), emphasis * outputs, penalty * variance)
    return weights, -weights @ centre


def share_within(support: np.ndarray, onehot: np.ndarray) -> float:
    """The variance within classes that `ridge_scores` finds, from unit features."""
    means = onehot @ support / onehot.sum(axis=1, keepdims=True)
    scatter = float(np.square(support - onehot.T @ means).sum())
    return scatter / max(len(support) - len(onehot), 1) / _centre_and_variance(support, onehot)[1]


def _centre_and_variance(features: np.ndarray, membership: np.ndarray) -> tuple[np.ndarray, float]:
    shares = centre_coefficients(membership)
    centre = shares @ features
    return centre, float(variance_about(centre @ centre, shares))


def regress(inputs: np.ndarray, outputs: np.ndarray, penalty: float) -> np.ndarray:
    """Ridge weights (K, D) from `inputs` (S, D) to `outputs` (S, K), by the smaller of the two systems."""
    if len(inputs) <= inputs.shape[1]:
        return _solve(inputs @ inputs.T, outputs, penalty).T @ inputs
    return _solve(inputs.T @ inputs, inputs.T @ outputs, penalty).T


def held_out_outputs(inputs: np.ndarray, outputs: np.ndarray, penalty: float) -> np.ndarray:
    """What `regress` would give (S, K) for each input, had that one been left out."""
    if len(inputs) <= inputs.shape[1]:
        influence = _solve(inputs @ inputs.T, inputs, penalty)
    else:
        influence = _solve(inputs.T @ inputs, inputs.T, penalty).T
    weights = outputs.T @ influence
    leverage = row_dots(influence, inputs)
    return (inputs @ weights.T - leverage * outputs) / (1 - leverage)


def _solve(products: np.ndarray, right: np.ndarray, penalty: float) -> np.ndarray:
    system = products + penalty * np.eye(len(right), dtype=np.float32)
    return np.linalg.solve(system, np.broadcast_to(right, (*system.shape[:-1], right.shape[-1])))

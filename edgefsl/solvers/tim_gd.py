"""TIM-GD (Boudiaf et al. 2020): transductive information maximisation, by gradient descent."""

import math

import numpy as np

from edgefsl.solvers.constants import FITTED
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.prior import estimate_prior
from edgefsl.solvers.prototype import SCALE, estimate_prototypes
from edgefsl.solvers.task import TINY, Convergence, FeatureTask, row_dots, softmax

ITERATIONS, TRANSDUCTIVE, NEEDS_FEATURES = 1000, True, True
CROSS_ENTROPY_WEIGHT = 0.1
CONDITIONAL_ENTROPY_WEIGHT = 0.1
RATE = 1e-4
MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8  # Adam's


def solve(task: FeatureTask, options: SolverOptions) -> np.ndarray:
    if options.estimates_prior:
        prior = estimate_prior(task.with_gram(), FITTED)
        return prior.answer(tim_gd(task, prior.weights, prior.counts, options), prior.weights)
    return softmax(tim_gd(task, estimate_prototypes(task), None, options))


def tim_gd(
    task: FeatureTask, coefficients: np.ndarray, prior: np.ndarray | None, options: SolverOptions
) -> np.ndarray:
    """The queries' logits (..., K, Q) after the steps of Adam. The arguments are as for `tim_adm`."""
    weights = task.weights(coefficients)
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    convergence = Convergence(options.tolerance)
    for step in range(1, options.steps + 1):
        p = softmax(logits(task, weights))
        if convergence.reached(p[..., task.examples :]):
            break
        by_weights = gradient(task, weights, p, prior)
        mean += (1 - MEAN_DECAY) * (by_weights - mean)
        square += (1 - SQUARE_DECAY) * (by_weights * by_weights - square)
        size = np.sqrt(square) / math.sqrt(1 - SQUARE_DECAY**step) + EPSILON
        weights = convergence.advance(weights, weights - RATE / (1 - MEAN_DECAY**step) * mean / size)
    return logits(task, weights)[..., task.examples :]


def logits(task: FeatureTask, weights: np.ndarray) -> np.ndarray:
    return SCALE * (task.project(weights) - 0.5 * row_dots(weights, weights))


def gradient(task: FeatureTask, weights: np.ndarray, p: np.ndarray, prior: np.ndarray | None) -> np.ndarray:
    """The gradient (..., K, D) of 0.1 CE(support) + KL(mean p, prior) + 0.1 mean H(p), given `p` (..., K, N).

    With a uniform prior, the divergence is the paper's -H(mean p) plus a constant.
    """
    on_support, on_queries = p[..., : task.examples], p[..., task.examples :]
    shares = task.presence / task.presence.sum()
    excess = (on_queries @ shares.T + TINY) / (1 if prior is None else prior)
    by_p = np.log(excess) - CONDITIONAL_ENTROPY_WEIGHT * np.log(on_queries + TINY)
    by_p -= (by_p * on_queries).sum(axis=-2, keepdims=True)
    by_logit = np.concatenate(
        [CROSS_ENTROPY_WEIGHT / task.examples * (on_support - task.onehot), on_queries * by_p * shares],
        axis=-1,
    )
    return SCALE * (task.weights(by_logit) - by_logit.sum(axis=-1, keepdims=True) * weights)

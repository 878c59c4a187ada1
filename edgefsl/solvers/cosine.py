"""A cosine head trained on the examples with the self-compacting loss (Wang et al., second stage)."""

from itertools import islice

import numpy as np

from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.sampling import shuffles
from edgefsl.solvers.task import TINY, Convergence, FeatureTask, one_hot, row_dots, softmax, transposed

ITERATIONS, TRANSDUCTIVE, NEEDS_FEATURES = 100, False, True
SCALE = 30.0
COMPACTION = 3.0
BATCH = 4
RATE, MOMENTUM, DECAY = 0.01, 0.9, 1e-3


def solve(task: FeatureTask, options: SolverOptions) -> np.ndarray:
    return softmax(task.project(cosine_weights(task.support, task.targets, options))[..., task.examples :])


def cosine_weights(support: np.ndarray, targets: np.ndarray, options: SolverOptions) -> np.ndarray:
    """Weights (..., K, D) whose dot products with unit features are logits. An iteration is one pass."""
    # The weights never leave the span of the examples, so training runs in a basis of it.
    basis, coordinates = np.linalg.qr(transposed(support))
    samples, onehot = transposed(coordinates), one_hot(targets)
    compaction = 0.0 if options.plain_loss else COMPACTION
    weights = _unit(onehot @ samples)
    velocity = np.zeros_like(weights)
    convergence = Convergence(options.tolerance)
    for order in islice(shuffles(support), options.steps):
        if convergence.reached(softmax(SCALE * _unit(weights) @ transposed(samples))):
            break
        shuffled, labels = np.take_along_axis(samples, order[..., None], axis=-2), transposed(onehot.T[order])
        for start in range(0, len(targets), BATCH):
            batch = slice(start, start + BATCH)
            by_weights = gradient(weights, shuffled[..., batch, :], labels[..., batch], compaction)
            velocity = MOMENTUM * velocity + by_weights + DECAY * weights
            weights = convergence.advance(weights, weights - RATE * velocity)
    return SCALE * _unit(weights) @ transposed(basis)


def gradient(weights: np.ndarray, samples: np.ndarray, onehot: np.ndarray, compaction: float) -> np.ndarray:
    """The mean loss's gradient (..., K, D), for unit `samples` (..., B, D) of labels `onehot` (..., K, B).

    For a sample of class c, each unit weight w becomes v = w + pull w_c, and its logit is SCALE cos(v, z).
    """
    units = _unit(weights)
    own = transposed(onehot) @ units
    cosines = units @ transposed(samples)
    own_cosines = (cosines * onehot).sum(axis=-2, keepdims=True)
    pull = compaction * np.abs(cosines - own_cosines)
    lengths = np.sqrt(np.maximum(1 + pull * (pull + 2 * units @ transposed(own)), TINY))
    moved = (cosines + pull * own_cosines) / lengths

    # The loss's gradient with respect to v is `along` times z, less `back` times v. The chain rule carries
    # it to w, to w_c, and through their normalisation.
    along = SCALE / onehot.shape[-1] * (softmax(SCALE * moved) - onehot) / lengths
    back = along * moved / lengths
    by_unit = along @ samples - back.sum(axis=-1, keepdims=True) * units - (back * pull) @ own
    by_own = (
        transposed((along * pull).sum(axis=-2, keepdims=True)) * samples
        - transposed(back * pull) @ units
        - transposed((back * pull * pull).sum(axis=-2, keepdims=True)) * own
    )
    by_unit += onehot @ by_own
    return (by_unit - row_dots(by_unit, units) * units) / _lengths(weights)


def _lengths(weights: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(row_dots(weights, weights), TINY))


def _unit(weights: np.ndarray) -> np.ndarray:
    return weights / _lengths(weights)

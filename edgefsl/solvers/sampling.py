"""Answering for a large folder at linear cost: solve a sample of it, and extend those answers to the rest.

The sample follows from the queries' content, so names and order play no part. It changes smoothly with the
features, so rounding, as between FP32 and FP16, changes few answers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgefsl.solvers.checks import Rows
from edgefsl.solvers.constants import FITTED
from edgefsl.solvers.ridge import MIN_VARIANCE, LinearClassifier, Regression
from edgefsl.solvers.task import BLOCK

MIN_SAMPLE, MAX_SAMPLE = 512, 2048
SAMPLE_PER_CLASS = 20
MAX_EXAMPLES = 2048  # past this, the queries add little to what the examples say, and a graph is too large
WAVES = 8
FREQUENCY = 3.0  # radians for each deviation of the features: more is fairer to the classes, but less stable


class Sample(NamedTuple):
    features: np.ndarray  # (M, D)
    presence: np.ndarray  # (1, M) from 1 down to 0, for the queries that nearly missed the sample

    def extend(self, values: np.ndarray) -> LinearClassifier:
        """The linear function of the features that best gives the sample's `values` (K, M)."""
        presence = self.presence[0]
        shares = presence / presence.sum()
        centre, mean = shares @ self.features, values @ shares
        penalty = FITTED.ridge_penalty * max(1 - float(centre @ centre), MIN_VARIANCE)
        weights = Regression(self.features, penalty, centre, presence).weights(values.T - mean)
        return LinearClassifier(weights, mean - weights @ centre)


def sample_size(classes: int) -> int:
    """The most queries that share one neighbour graph."""
    return min(max(MIN_SAMPLE, SAMPLE_PER_CLASS * classes), MAX_SAMPLE)


def draw_sample(queries: Rows, size: int) -> Sample:
    """At most `size` of the `queries` (Q, D), drawn without regard to their classes."""
    if len(queries) <= size:
        return Sample(queries[:], np.ones((1, len(queries)), np.float32))
    keys = next(_content_keys(queries))
    ranked = np.argsort(-keys)[: size + 1]
    margins = keys[ranked[:-1]] - keys[ranked[-1]] + 1e-3  # above 0 even if all the queries are copies
    presence = np.minimum(margins / margins.mean(), 1)
    return Sample(queries[ranked[:-1]], presence[None].astype(np.float32))


def shuffles(features: np.ndarray) -> Iterator[np.ndarray]:
    """Endless random orders (..., N) of `features` (..., N, D). Rounding moves a row only a little."""
    return (keys.argsort(axis=-1) for keys in _content_keys(features))


def _content_keys(features: Rows) -> Iterator[np.ndarray]:
    """Endless draws of a random number (..., N) for each row of `features` (..., N, D).

    A key is a sum of waves along random directions. They are shorter than the distances between images, so
    even images of one class get unrelated keys, but far longer than rounding errors.
    """
    random = np.random.default_rng(0)
    directions = random.standard_normal((features.shape[-1], WAVES), np.float32)
    blocks = (features[..., start : start + BLOCK, :] for start in range(0, features.shape[-2], BLOCK))
    positions = np.concatenate([block @ directions for block in blocks], axis=-2)
    variance = positions.var(axis=-2, keepdims=True).mean(axis=-1, keepdims=True)
    positions *= FREQUENCY / np.sqrt(variance + MIN_VARIANCE)
    while True:
        yield np.cos(positions + random.uniform(0, 2 * np.pi, WAVES)).sum(axis=-1)

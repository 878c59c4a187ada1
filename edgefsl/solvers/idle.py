"""Telling the empty scene from everything else.

Its examples are one view, often many times over. A head would take them for a single example of a class as
varied as the others, and give it every image that is unlike those. But an empty scene hardly varies, so an
image is idle only if it lies clearly nearer to an idle example than to any other.
"""

import numpy as np

from edgefsl.solvers.task import sigmoid

# Of the distances to the nearest idle example and to the nearest other. Compression, noise and light leave
# an empty belt under about 0.6; an object that is like neither gives about 1.
MAX_RATIO = 0.75
SHARPNESS = 10.0
MIN_DISTANCE = 1e-6
BLOCK = 2048  # queries compared with every example at a time


def idle_chances(queries: np.ndarray, idle: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The chance (Q,) that each query shows the empty scene, from unit features."""
    ratios = _distances(queries, idle) / _distances(queries, others)
    return sigmoid(SHARPNESS * np.log(MAX_RATIO / ratios))


def _distances(queries: np.ndarray, examples: np.ndarray) -> np.ndarray:
    blocks = np.split(queries, range(BLOCK, len(queries), BLOCK))
    return np.maximum(
        1 - np.concatenate([(block @ examples.T).max(axis=1) for block in blocks]), MIN_DISTANCE
    )

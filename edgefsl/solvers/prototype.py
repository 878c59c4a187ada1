"""The nearest class mean, and the prototype estimation of Lee and Yoo (2021)."""

import numpy as np

from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.task import TINY, Task, row_dots, softmax

ITERATIONS, TRANSDUCTIVE, NEEDS_FEATURES = 0, False, False
SCALE = 15.0  # the paper's temperature


def solve(task: Task, options: SolverOptions) -> np.ndarray:
    return softmax(SCALE * task.logits(task.class_means()))


def estimate_prototypes(task: Task) -> np.ndarray:
    """The paper's first weights (..., K, N): class means, refined by queries shifted onto the support."""
    examples = task.examples
    means = task.class_means()
    shift = np.full((1, task.size), -1 / task.queries, np.float32)
    shift[:, :examples] = 1 / examples

    dots = task.dots(means)
    lengths = np.sqrt(np.maximum(row_dots(dots, means), TINY))
    shift_dots = task.dots(shift)
    moved_lengths = 1 + 2 * shift_dots[..., examples:] + row_dots(shift_dots, shift)
    dots[..., examples:] += row_dots(dots, shift)
    dots[..., examples:] /= np.sqrt(np.maximum(moved_lengths, TINY))
    cosines = dots / lengths

    joined = cosines == cosines.max(axis=-2, keepdims=True)
    weights = softmax(SCALE * cosines) * joined
    weights += weights[..., examples:].sum(axis=-1, keepdims=True) * shift
    counts = joined.sum(axis=-1, keepdims=True, dtype=np.float32)
    return np.where(counts > 0, weights / np.maximum(counts, 1), means)

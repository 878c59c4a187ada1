"""Solving one task, or many episodes, on the GPU."""

import logging
from functools import cache

import numpy as np

from edgefsl.backends.cuda.memory import DeviceArray, StagedArray
from edgefsl.backends.cuda.solver.launcher import MAX_IMAGES, Kernels, Shape, load_kernels
from edgefsl.errors import BackendError
from edgefsl.solvers.options import SolverOptions

log = logging.getLogger(__name__)


# NumPy takes about a millisecond for a task of ten iterations. Loading the kernel takes as long as some
# tens of those, and compiling it, once, takes seconds.
MIN_ITERATIONS = 200


def takes(examples: int, queries: int, classes: int, options: SolverOptions, tasks: int = 1) -> bool:
    """Whether the kernel can solve `tasks` tasks of this size here, and repay its loading."""
    if options.solver != "tim-adm" or examples + queries > MAX_IMAGES:
        return False
    loaded = load_kernels.cache_info().currsize
    if not loaded and tasks * max(options.steps, SolverOptions().steps) < MIN_ITERATIONS:
        return False
    return _available() and load_kernels().fits(Shape(examples, queries, classes))


@cache
def _available() -> bool:
    try:
        load_kernels()
    except BackendError as error:
        log.warning("Solving with NumPy, not on the GPU: %s", error)
        return False
    return True


def solve_task(
    support: np.ndarray, targets: np.ndarray, queries: np.ndarray, options: SolverOptions
) -> np.ndarray:
    """Probabilities (Q, K), from unit features (S, D) and (Q, D)."""
    kernels = load_kernels()
    features = np.concatenate([support, queries])
    with kernels.gpu.active():
        staged = _staging(kernels, features.shape[1])
        staged.upload(features)
        return kernels.solve(staged, np.arange(len(features))[None], targets, options)[0]


@cache
def _staging(kernels: Kernels, dimension: int) -> StagedArray:
    return StagedArray(kernels.gpu, (MAX_IMAGES, dimension), np.float32)


class GpuFeatures:
    """Unit features (M, D) that stay on the GPU while tasks are drawn from them."""

    def __init__(self, features: np.ndarray) -> None:
        self._kernels = load_kernels()
        with self._kernels.gpu.active():
            self._features = DeviceArray.copy_of(self._kernels.gpu, features.astype(np.float32, copy=False))

    def solve(self, indices: np.ndarray, targets: np.ndarray, options: SolverOptions) -> np.ndarray:
        """Probabilities (B, Q, K). Each row of `indices` (B, N) lists S examples, then the queries."""
        if not 0 <= indices.min() <= indices.max() < self._features.shape[0]:
            raise IndexError("an episode points past the features")  # the GPU would read there unchecked
        return self._kernels.solve(self._features, indices, targets, options)


def upload(features: np.ndarray) -> GpuFeatures:
    """Keep unit features (M, D) on the GPU, for episodes to be drawn from."""
    return GpuFeatures(features)

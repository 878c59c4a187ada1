"""The task that `bench` times: 5-way 5-shot with 15 queries a class, so 100 images."""

from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

from edgefsl.backends.cuda import solver as cuda
from edgefsl.backends.cuda.backend import GpuBackend
from edgefsl.backends.cuda.memory import DeviceArray
from edgefsl.backends.protocol import Backend
from edgefsl.bundle import Manifest
from edgefsl.images import kept_side, read_image
from edgefsl.solvers import SolverOptions, solve_task

WAYS, SHOTS, QUERIES_PER_CLASS = 5, 5, 15
TARGETS = np.repeat(np.arange(WAYS), SHOTS)
EXAMPLES, QUERIES = WAYS * SHOTS, WAYS * QUERIES_PER_CLASS
IMAGES = EXAMPLES + QUERIES
RUNS = 100


class Run(NamedTuple):
    probabilities: np.ndarray  # (Q, K), on the host
    features_ms: float


class HostTask:
    """The task with its pixels and features in the host's memory."""

    solved_by = "NumPy"

    def __init__(self, backend: Backend, pixels: np.ndarray, options: SolverOptions) -> None:
        self._backend, self._pixels, self._options = backend, pixels, options

    def run(self) -> Run:
        start = perf_counter()
        self._features = self._backend.embed(self._pixels)
        features_ms = 1000 * (perf_counter() - start)
        return Run(self.solve(self._options), features_ms)

    def solve(self, options: SolverOptions) -> np.ndarray:
        """The solver alone, on the last run's features."""
        support, queries = self._features[:EXAMPLES], self._features[EXAMPLES:]
        return solve_task(support, TARGETS, queries, options)


class ResidentTask:
    """The task with its pixels on the GPU, as in the paper. Only the probabilities leave it."""

    solved_by = "the CUDA kernel, on features that stay on the GPU"

    def __init__(
        self, backend: GpuBackend, manifest: Manifest, pixels: np.ndarray, options: SolverOptions
    ) -> None:
        self._backend, self._options = backend, options
        self._kernels = cuda.load_kernels()
        self._gpu = gpu = self._kernels.gpu
        self._indices = np.arange(IMAGES)[None]
        with gpu.active():
            self._pixels = DeviceArray.copy_of(gpu, pixels)
            self._features = DeviceArray(gpu, (IMAGES, manifest.dimension), np.float32)
            self._started, self._embedded = gpu.cuda.Event(), gpu.cuda.Event()

    def run(self) -> Run:
        with self._gpu.active():
            self._started.record(self._gpu.stream)
            self._backend.enqueue(self._pixels, self._features)
            self._embedded.record(self._gpu.stream)
            probabilities = self.solve(self._options)
            return Run(probabilities, self._embedded.time_since(self._started))

    def solve(self, options: SolverOptions) -> np.ndarray:
        """The solver alone, on the last run's features."""
        return self._kernels.solve(self._features, self._indices, TARGETS, options)[0]


def prepare_task(
    backend: Backend, manifest: Manifest, pixels: np.ndarray, options: SolverOptions
) -> HostTask | ResidentTask:
    """The fastest way that `backend` has from `pixels` (100, size, size, 3) to probabilities."""
    if isinstance(backend, GpuBackend) and cuda.takes(EXAMPLES, QUERIES, WAYS, options, tasks=RUNS):
        return ResidentTask(backend, manifest, pixels, options)
    return HostTask(backend, pixels, options)


def task_pixels(manifest: Manifest, images: Sequence[Path] = ()) -> np.ndarray:
    """The network's input for one task: `images` spread evenly, and repeated if they are few; or noise."""
    settings = manifest.preprocessing
    if not images:  # zeros would draw less power, and so run at higher clocks, than real images do
        return np.random.default_rng(0).integers(0, 256, (IMAGES, settings.size, settings.size, 3), np.uint8)
    chosen = (images[place * len(images) // IMAGES] for place in range(IMAGES))
    return np.stack([read_image(path, kept_side(settings)).network_pixels(settings) for path in chosen])

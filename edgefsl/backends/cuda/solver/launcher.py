"""The loaded kernels and their buffers, which are allocated once."""

import logging
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from edgefsl.backends.cuda.device import Gpu, open_gpu
from edgefsl.backends.cuda.memory import DeviceArray, MappedArray
from edgefsl.backends.cuda.solver.source import MATRICES, THREADS, TILE, load_cubin
from edgefsl.solvers.options import SolverOptions

log = logging.getLogger(__name__)

WARPS = THREADS // 32
MAX_IMAGES = 512
# The most that kernels.cu takes from its arena at one time.
SHARED_ROWS_PER_CLASS, SHARED_VECTORS = 4, 10
# Room for one launch: some 250 tasks of the paper's size.
INDEX_WORDS, MATRIX_WORDS, RESULT_WORDS = 2**16, 2**23, 2**18


@dataclass(frozen=True)
class Shape:
    """The size of one task."""

    examples: int
    queries: int
    classes: int

    @cached_property
    def images(self) -> int:
        return self.examples + self.queries

    @cached_property
    def stride(self) -> int:
        return -(-self.images // TILE) * TILE

    @cached_property
    def shared_bytes(self) -> int:
        return 4 * (SHARED_ROWS_PER_CLASS * self.classes + SHARED_VECTORS) * self.stride

    @cached_property
    def tasks_per_launch(self) -> int:
        return min(
            (INDEX_WORDS - self.examples) // self.images,
            MATRIX_WORDS // (MATRICES * self.stride**2),
            RESULT_WORDS // (self.queries * self.classes),
        )


class Kernels:
    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        module = load_cubin(gpu.capability, self._load)
        with gpu.active():
            self._gram_matrices = module.get_function("gram_matrices").prepare("PPPiii")
            self._solve_tasks = module.get_function("solve_tasks").prepare("PPPiiiiifi")
            limit = gpu.cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._solve_tasks.set_attribute(limit, gpu.shared_bytes)
            self._indices = MappedArray(gpu, INDEX_WORDS, np.int32)
            self._matrices = DeviceArray(gpu, (MATRIX_WORDS,), np.float32)
            self._results = MappedArray(gpu, RESULT_WORDS, np.float32)

    def _load(self, cubin: bytes) -> Any:
        with self.gpu.active():
            module = self.gpu.cuda.module_from_buffer(cubin)
        self.gpu.free_with(self, module, lambda module: None)  # dropping the last reference unloads it
        return module

    def fits(self, shape: Shape) -> bool:
        return (
            shape.queries > 0 and shape.images <= MAX_IMAGES and shape.shared_bytes <= self.gpu.shared_bytes
        )

    def solve(
        self, features: DeviceArray, indices: np.ndarray, targets: np.ndarray, options: SolverOptions
    ) -> np.ndarray:
        """Probabilities (B, Q, K) of tasks drawn by `indices` (B, N) from unit `features` (M, D)."""
        shape, solving = _arguments(tuple(targets.tolist()), indices.shape[1], options)
        answers = np.empty((len(indices), shape.queries, shape.classes), np.float32)
        with self.gpu.active():
            self._indices.values[: shape.examples] = targets
            for start in range(0, len(indices), shape.tasks_per_launch):
                batch = slice(start, start + shape.tasks_per_launch)
                drawn, answered = indices[batch].ravel(), answers[batch].reshape(-1)
                self._indices.values[shape.examples : shape.examples + len(drawn)] = drawn
                self._enqueue(features, shape, len(drawn) // shape.images, solving)
                self.gpu.stream.synchronize()
                answered[:] = self._results.values[: len(answered)]
        return answers

    def _enqueue(self, features: DeviceArray, shape: Shape, tasks: int, solving: tuple[float, ...]) -> None:
        stream, block, stride = self.gpu.stream, (THREADS, 1, 1), shape.stride
        targets, matrices = self._indices.address, self._matrices.address
        bands = stride // TILE
        tiles = bands * (bands + 1) // 2
        self._gram_matrices.prepared_async_call(
            (-(-tiles // WARPS), tasks), block, stream,
            features.address, targets + 4 * shape.examples, matrices, features.shape[1], shape.images, stride,
        )  # fmt: skip
        self._solve_tasks.prepared_async_call(
            (tasks, 1), block, stream,
            matrices, targets, self._results.address, shape.classes, shape.examples, shape.images, stride,
            *solving, shared_size=shape.shared_bytes,
        )  # fmt: skip


@lru_cache(maxsize=16)
def _arguments(
    targets: tuple[int, ...], images: int, options: SolverOptions
) -> tuple[Shape, tuple[float, ...]]:
    """A task's shape and the solver's settings. Working them out takes as long as the GPU takes to solve."""
    shots = np.bincount(targets)
    solving = (options.steps, float(options.tolerance or 0), int(options.estimates_prior))
    return Shape(len(targets), images - len(targets), len(shots)), solving


@cache
def load_kernels() -> Kernels:
    kernels = Kernels(open_gpu())
    log.debug("Loaded the solver kernel")
    return kernels

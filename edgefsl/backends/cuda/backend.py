"""A back end on the GPU: buffers allocated once, one transfer each way, and a CUDA graph a set of shapes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol
from weakref import WeakSet

import numpy as np

from edgefsl.backends.cuda import solver
from edgefsl.backends.cuda.device import Gpu, open_gpu
from edgefsl.backends.cuda.memory import DeviceArray, StagedArray
from edgefsl.backends.protocol import check_probe, gpu_batch_size
from edgefsl.bundle import INPUT_NAME, OUTPUT_NAME, POOLED, Bundle
from edgefsl.errors import BackendError
from edgefsl.solvers import Kernel


@dataclass(eq=False)
class Plan:
    """A graph bound to buffers of fixed shapes."""

    gpu: Gpu
    inputs: dict[str, StagedArray]
    outputs: dict[str, StagedArray]
    launch: Callable[[], None]  # queues one run; call it inside `Gpu.active()`
    scratch: DeviceArray | None = None  # kept for as long as `launch` may write to it
    _resident: dict[str, np.ndarray | None] = field(default_factory=dict)  # read-only inputs, as last sent

    def run(self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]) -> dict[str, np.ndarray]:
        with self.gpu.active():
            if not self.inputs:
                raise BackendError("the back end is closed")
            for name, values in inputs.items():
                if self._resident.get(name) is not values:
                    self.inputs[name].upload(values)
                    self._resident[name] = None if values.flags.writeable else values
            self.launch()
            arriving = {name: self.outputs[name].download() for name in outputs}
            self.gpu.stream.synchronize()
            return {name: values.copy() for name, values in arriving.items()}

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        """The features of as many images as the plan takes, or fewer."""
        return self.run({INPUT_NAME: pixels}, [OUTPUT_NAME])[OUTPUT_NAME][: len(pixels)]

    def free(self) -> None:
        """Give back the GPU's memory, though a classifier may still refer to this plan."""
        with self.gpu.active():
            self.inputs, self.outputs, self.scratch, self.launch = {}, {}, None, lambda: None


class Runtime(Protocol):
    """The library that runs the layers: TensorRT, or ONNX Runtime's CUDA provider."""

    name: str
    version: str

    @property
    def activation_bytes(self) -> int:
        """As far as the library tells."""

    def plan(self, graph: str, inputs: dict[str, StagedArray]) -> Plan:
        """Called inside `Gpu.building`. It takes `Gpu.active()` only to bind and record."""


class GpuBackend:
    on_gpu = True
    kernel: Kernel | None = solver

    def __init__(
        self,
        open_runtime: Callable[[Gpu, Bundle, str], Runtime],
        bundle: Bundle,
        precision: str,
        *,
        batch_size: int | None,
    ) -> None:
        self._gpu = gpu = open_gpu()
        runtime = open_runtime(gpu, bundle, precision)
        self._runtime: Runtime | None = runtime
        self.name, self.precision = runtime.name, precision
        self.description = f"{runtime.version} on {gpu.name}, {precision}"
        size = bundle.manifest.preprocessing.size
        fastest = gpu_batch_size(size)
        self.batch_size = min(fastest, batch_size or fastest)
        self._plans: WeakSet[Plan] = WeakSet()
        self._batch_plans: dict[int, Plan] = {}  # by their rows, largest first
        # All of them now, so that no frame waits for one, and another precision can still be chosen.
        for rows in sorted({self.batch_size, math.isqrt(self.batch_size), 1}, reverse=True):
            plan = self.prepare(POOLED, {INPUT_NAME: np.empty((rows, size, size, 3), np.uint8)})
            check_probe(plan.embed, bundle, rows, precision, runtime.version)
            self._batch_plans[rows] = plan

    @property
    def buffer_bytes(self) -> int:
        plans = self._batch_plans.values()
        arrays = [array for plan in plans for array in (*plan.inputs.values(), *plan.outputs.values())]
        return sum(array.bytes for array in arrays) + self._open_runtime().activation_bytes

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        batches = self._batches(len(pixels))
        return np.concatenate([plan.embed(pixels[start : start + rows]) for plan, start, rows in batches])

    def enqueue(self, pixels: DeviceArray, features: DeviceArray) -> None:
        """Like `embed`, from and to the GPU's memory. Call it inside `Gpu.active()`; it need not wait."""
        for plan, start, rows in self._batches(pixels.shape[0]):
            plan.inputs[INPUT_NAME].copy_from(pixels, rows, source_row=start)
            plan.launch()
            features.copy_from(plan.outputs[OUTPUT_NAME], rows, row=start)

    def prepare(self, graph: str, inputs: Mapping[str, np.ndarray]) -> Plan:
        gpu = self._gpu
        with gpu.building:
            with gpu.active():
                buffers = {name: StagedArray(gpu, like.shape, like.dtype) for name, like in inputs.items()}
            plan = self._open_runtime().plan(graph, buffers)
            with gpu.active():
                self._plans.add(plan)
        return plan

    def close(self) -> None:
        with self._gpu.active():
            for plan in self._plans:
                plan.free()
            self._runtime = None

    def _batches(self, total: int) -> Iterator[tuple[Plan, int, int]]:
        """Each batch's plan, first image and count. It takes the largest plan that is over half full."""
        self._open_runtime()
        start = 0
        while (left := total - start) > 0:
            rows = next(rows for rows in self._batch_plans if rows < 2 * left)
            yield self._batch_plans[rows], start, min(rows, left)
            start += rows

    def _open_runtime(self) -> Runtime:
        if self._runtime is None:
            raise BackendError(f"the {self.name} back end is closed")
        return self._runtime

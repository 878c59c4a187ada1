"""A back end on the GPU: buffers allocated once, one transfer each way, and a CUDA graph a set of shapes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from edgefsl.backends.cuda import solver
from edgefsl.backends.cuda.device import Gpu, open_gpu
from edgefsl.backends.cuda.memory import DeviceArray, StagedArray
from edgefsl.backends.protocol import check_probe, gpu_batch_size
from edgefsl.bundle import INPUT_NAME, OUTPUT_NAME, POOLED, Bundle
from edgefsl.errors import BackendError
from edgefsl.solvers import Kernel

MAX_PLANS = 8  # of the graphs that take any shape; each holds its buffers


@dataclass
class Plan:
    """A graph bound to buffers of fixed shapes. Use it inside `Gpu.active()`."""

    gpu: Gpu
    inputs: Mapping[str, StagedArray]
    outputs: Mapping[str, StagedArray]
    launch: Callable[[], None]  # queues one run
    scratch: DeviceArray | None = None  # kept for as long as `launch` may write to it
    _resident: dict[str, np.ndarray | None] = field(default_factory=dict)

    def run(self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]) -> dict[str, np.ndarray]:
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


class Runtime(Protocol):
    """The library that runs the layers: TensorRT, or ONNX Runtime's CUDA provider."""

    name: str
    version: str

    @property
    def activation_bytes(self) -> int:
        """As far as the library tells."""

    def plan(self, graph: str, inputs: Mapping[str, StagedArray]) -> Plan: ...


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
        self._bundle = bundle
        runtime = open_runtime(gpu, bundle, precision)
        self._runtime: Runtime | None = runtime
        self.name, self.precision = runtime.name, precision
        self.description = f"{runtime.version} on {gpu.name}, {precision}"
        fastest = gpu_batch_size(bundle.manifest.preprocessing.size)
        self.batch_size = min(fastest, batch_size or fastest)
        self._batch_plans: dict[int, Plan] = {}
        self._other_plans: dict[tuple[object, ...], Plan] = {}
        with gpu.active():
            for rows in self.batch_size, 1:  # now, while another precision can still be chosen
                self._batch_plan(rows)

    @property
    def buffer_bytes(self) -> int:
        plans = self._batch_plans.values()
        arrays = [array for plan in plans for array in (*plan.inputs.values(), *plan.outputs.values())]
        return sum(array.bytes for array in arrays) + self._open_runtime().activation_bytes

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        batches = [pixels[at : at + self.batch_size] for at in range(0, len(pixels), self.batch_size)]
        with self._gpu.active():
            return np.concatenate([self._batch_plan(len(batch)).embed(batch) for batch in batches])

    def enqueue(self, pixels: DeviceArray, features: DeviceArray) -> None:
        """Like `embed`, from and to the GPU's memory. Call it inside `Gpu.active()`; it does not wait."""
        total = pixels.shape[0]
        for start in range(0, total, self.batch_size):
            rows = min(self.batch_size, total - start)
            plan = self._batch_plan(rows)
            plan.inputs[INPUT_NAME].copy_from(pixels, rows, source_row=start)
            plan.launch()
            features.copy_from(plan.outputs[OUTPUT_NAME], rows, row=start)

    def load(self, graph: str) -> "GpuNetwork":
        return GpuNetwork(self, graph)

    def run(
        self, graph: str, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]
    ) -> dict[str, np.ndarray]:
        key = (graph, *sorted((name, values.shape) for name, values in inputs.items()))
        with self._gpu.active():
            plan = self._other_plans.pop(key, None) or self._open_runtime().plan(
                graph, {name: StagedArray(self._gpu, v.shape, v.dtype) for name, v in inputs.items()}
            )
            self._other_plans[key] = plan  # last, so that the first is the longest unused
            if len(self._other_plans) > MAX_PLANS:
                del self._other_plans[next(iter(self._other_plans))]
            return plan.run(inputs, outputs)

    def close(self) -> None:
        with self._gpu.active():
            self._batch_plans.clear()
            self._other_plans.clear()
            self._runtime = None

    def _batch_plan(self, rows: int) -> Plan:
        """A plan for `rows` images or more. Each size passes the probe before it is used."""
        rows = min(1 << (rows - 1).bit_length(), self.batch_size)  # a few sizes, so a few graphs
        if rows not in self._batch_plans:
            runtime, size = self._open_runtime(), self._bundle.manifest.preprocessing.size
            plan = runtime.plan(POOLED, {INPUT_NAME: StagedArray(self._gpu, (rows, size, size, 3), np.uint8)})
            check_probe(plan.embed, self._bundle, rows, self.precision, runtime.version)
            self._batch_plans[rows] = plan
        return self._batch_plans[rows]

    def _open_runtime(self) -> Runtime:
        if self._runtime is None:
            raise BackendError(f"the {self.name} back end is closed")
        return self._runtime


@dataclass(frozen=True)
class GpuNetwork:
    backend: GpuBackend
    graph: str

    def run(self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]) -> dict[str, np.ndarray]:
        return self.backend.run(self.graph, inputs, outputs)

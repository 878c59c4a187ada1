"""Running an engine: buffers allocated once, one transfer each way, and a CUDA graph a batch size."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np

from edgefsl.backends.cuda.device import open_gpu
from edgefsl.backends.cuda.graph import Graph
from edgefsl.backends.cuda.memory import DeviceArray, StagedArray
from edgefsl.backends.probe import check_probe
from edgefsl.backends.protocol import gpu_batch_size
from edgefsl.backends.tensorrt.builder import BATCH_PROFILE, SINGLE_PROFILE
from edgefsl.backends.tensorrt.engines import load_engine
from edgefsl.backends.tensorrt.library import load_tensorrt
from edgefsl.bundle import INPUT_NAME, OUTPUT_NAME, Bundle
from edgefsl.errors import BackendError

log = logging.getLogger(__name__)


class TensorRTBackend:
    name = "tensorrt"
    on_gpu = True

    def __init__(self, bundle: Bundle, precision: str) -> None:
        self._trt = load_tensorrt()
        self._gpu = gpu = open_gpu()
        self._bundle = bundle
        size = bundle.manifest.preprocessing.size
        self.precision = precision
        self.description = f"{self._trt.version} on {gpu.name}, {precision}"
        self.batch_size = gpu_batch_size(size)
        self._engine, self.engine_path = load_engine(self._trt, gpu, bundle, precision, self.batch_size)
        self._contexts: list[object] = []
        self._launchers: dict[int, Callable[[], None]] = {}
        with gpu.active():
            self._pixels = StagedArray(gpu, (self.batch_size, size, size, 3), np.uint8)
            self._features = StagedArray(gpu, (self.batch_size, bundle.manifest.dimension), np.float32)
            self._activations = DeviceArray(gpu, (self._engine.device_memory_size_v2,), np.uint8)
            for rows in self.batch_size, 1:
                self._launcher(rows)
        self.buffer_bytes = self._pixels.bytes + self._features.bytes + self._activations.bytes

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        parts = []
        with self._gpu.active():
            for start in range(0, len(pixels), self.batch_size):
                batch = pixels[start : start + self.batch_size]
                parts.append(self._run(self._launcher(len(batch)), batch))
        return np.concatenate(parts)

    def enqueue(self, pixels: DeviceArray, features: DeviceArray) -> None:
        """Like `embed`, from and to the GPU's memory. Call it inside `Gpu.active()`; it does not wait."""
        total = pixels.shape[0]
        for start in range(0, total, self.batch_size):
            rows = min(self.batch_size, total - start)
            launch = self._launcher(rows)
            self._pixels.copy_from(pixels, rows, source_row=start)
            launch()
            features.copy_from(self._features, rows, row=start)

    def close(self) -> None:
        with self._gpu.active():
            if self._engine is not None:
                self._launchers.clear()
                self._contexts.clear()
                self._engine = None
                del self._pixels, self._features, self._activations

    def _run(self, launch: Callable[[], None], pixels: np.ndarray) -> np.ndarray:
        self._pixels.upload(pixels)
        launch()
        return self._features.download(len(pixels))

    def _launcher(self, rows: int) -> Callable[[], None]:
        """What runs the engine on `rows` images or more. Each size passes the probe before it is used."""
        if self._engine is None:
            raise BackendError("the TensorRT back end is closed")
        rows = min(1 << (rows - 1).bit_length(), self.batch_size)  # a few sizes, so a few graphs
        if rows not in self._launchers:
            launch = self._record(self._bind(rows))
            check_probe(partial(self._run, launch), self._bundle, rows, self.precision, self._trt.version)
            self._launchers[rows] = launch
        return self._launchers[rows]

    def _bind(self, rows: int) -> Callable[[], None]:
        """A graph needs a context of its own. They run one at a time, so they share their memory."""
        call, stream = self._trt.call, self._gpu.stream.handle
        our_memory = self._trt.api.ExecutionContextAllocationStrategy.USER_MANAGED
        context = call("make an execution context", self._engine.create_execution_context, our_memory)
        self._contexts.append(context)
        profile = SINGLE_PROFILE if rows == 1 else BATCH_PROFILE
        call("choose a profile", context.set_optimization_profile_async, profile, stream)
        call(f"take {rows} images", context.set_input_shape, INPUT_NAME, (rows, *self._pixels.shape[1:]))
        call("bind the input", context.set_tensor_address, INPUT_NAME, self._pixels.address)
        call("bind the output", context.set_tensor_address, OUTPUT_NAME, self._features.address)
        context.set_device_memory(self._activations.address, self._activations.bytes)
        return partial(call, "run the engine", context.execute_async_v3, stream)

    def _record(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        enqueue()  # the first run after a change of shape does work that cannot be recorded
        self._gpu.stream.synchronize()
        try:
            return Graph(self._gpu, enqueue).launch
        except BackendError as error:
            log.warning("Running without a CUDA graph, which is slower: %s", error)
            return enqueue

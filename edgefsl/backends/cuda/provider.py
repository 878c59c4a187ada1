"""ONNX Runtime's CUDA provider, on our stream and our buffers, with its own CUDA graphs.

A recording holds addresses that a run of another shape may free, and belongs to the thread that made it.
So each set of shapes gets a session and a thread of its own.
"""

import logging
from functools import partial
from typing import Any

import numpy as np

from edgefsl.backends.cuda.backend import Plan
from edgefsl.backends.cuda.device import Gpu
from edgefsl.backends.cuda.memory import StagedArray
from edgefsl.backends.cuda.worker import Worker
from edgefsl.backends.onnxruntime import cuda_session, import_runtime, reported, version
from edgefsl.bundle import Bundle
from edgefsl.errors import BackendError

log = logging.getLogger(__name__)


class ProviderRuntime:
    name = "cuda"
    activation_bytes = 0  # they lie in its own arena

    def __init__(self, gpu: Gpu, bundle: Bundle, precision: str) -> None:
        self._gpu, self._bundle, self._precision = gpu, bundle, precision
        self.version = version()

    def plan(self, graph: str, inputs: dict[str, StagedArray]) -> Plan:
        try:
            return self._plan(graph, inputs, enable_cuda_graph="1")
        except BackendError as error:  # it records no graph that needs the host, as edgefsl 0.2's search does
            cause = str(error)
        plan = self._plan(graph, inputs)
        log.warning("Running without a CUDA graph, which is slower (a new export may cure it): %s", cause)
        return plan

    def _plan(self, graph: str, inputs: dict[str, StagedArray], **options: str) -> Plan:
        gpu, onnx = self._gpu, self._bundle.graph(self._precision, graph)
        session = BoundSession(cuda_session(onnx, user_compute_stream=str(gpu.stream.handle), **options))
        launch = partial(session.run)  # the session's owner: it is closed, under the lock, when this goes
        gpu.free_with(launch, session, BoundSession.close)
        shapes = session.start(inputs)  # cuDNN's first run is slow, so cameras go on meanwhile
        with gpu.active():
            outputs = {name: StagedArray(gpu, shape, np.float32) for name, shape in shapes.items()}
            session.record(outputs)
        return Plan(gpu, inputs, outputs, launch)


class BoundSession:
    """A session that always runs on the same buffers and the same thread."""

    def __init__(self, session: Any) -> None:
        self._session, self._binding, self._worker = session, session.io_binding(), Worker()

    def start(self, inputs: dict[str, StagedArray]) -> dict[str, tuple[int, ...]]:
        """Run once without recording, which is the only way to learn the outputs' shapes."""
        names = [output.name for output in self._session.get_outputs()]
        for name, array in inputs.items():
            self._binding.bind_input(name, "cuda", 0, array.dtype, array.shape, array.address)
        for name in names:
            self._binding.bind_output(name, "cuda")
        unrecorded = import_runtime().RunOptions()
        unrecorded.add_run_config_entry("gpu_graph_id", "-1")
        self.run(unrecorded)
        return {
            name: tuple(one.shape()) for name, one in zip(names, self._binding.get_outputs(), strict=True)
        }

    def record(self, outputs: dict[str, StagedArray]) -> None:
        for name, array in outputs.items():
            self._binding.bind_output(name, "cuda", 0, array.dtype, array.shape, array.address)
        self.run()

    def run(self, options: Any = None) -> None:
        """It waits for the stream. Told not to, ONNX Runtime would never free its pinned buffers."""
        with reported("failed on CUDA"):
            self._worker.call(lambda: self._session.run_with_iobinding(self._binding, options))

    def close(self) -> None:
        del self._binding, self._session

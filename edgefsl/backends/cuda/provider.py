"""ONNX Runtime's CUDA provider, on our stream and our buffers."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from edgefsl.backends.cuda.backend import Plan
from edgefsl.backends.cuda.device import Gpu
from edgefsl.backends.cuda.graph import recorded
from edgefsl.backends.cuda.memory import StagedArray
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
        self._sessions: dict[str, tuple[Any, bool]] = {}

    def plan(self, graph: str, inputs: Mapping[str, StagedArray]) -> Plan:
        session, recordable = self._sessions.get(graph) or self._sessions.setdefault(graph, self._open(graph))
        options = import_runtime().RunOptions()
        options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        # Its own graphs belong to one thread each, so we record the launches instead.
        options.add_run_config_entry("gpu_graph_id", "-1")
        binding = session.io_binding()

        def enqueue() -> None:
            with reported("failed on CUDA"):
                session.run_with_iobinding(binding, options)

        for name, array in inputs.items():
            binding.bind_input(name, "cuda", 0, array.dtype, array.shape, array.address)
        names = [output.name for output in session.get_outputs()]
        for name in names:
            binding.bind_output(name, "cuda")
        enqueue()  # only a run tells the outputs' shapes
        self._gpu.stream.synchronize()
        shapes = [tuple(value.shape()) for value in binding.get_outputs()]
        outputs = {
            n: StagedArray(self._gpu, shape, np.float32) for n, shape in zip(names, shapes, strict=True)
        }
        for name, array in outputs.items():
            binding.bind_output(name, "cuda", 0, array.dtype, array.shape, array.address)
        return Plan(self._gpu, inputs, outputs, recorded(self._gpu, enqueue) if recordable else enqueue)

    def _open(self, graph: str) -> tuple[Any, bool]:
        """A session, and whether its launches can be recorded."""
        onnx, stream = self._bundle.graph(self._precision, graph), str(self._gpu.stream.handle)
        try:
            # With this option it queues no work on the host, and refuses a graph that would need some.
            return cuda_session(onnx, user_compute_stream=stream, enable_cuda_graph="1"), True
        except BackendError as error:
            session = cuda_session(onnx, user_compute_stream=stream)
            log.warning("Running without a CUDA graph, which is slower: %s", str(error))
            return session, False

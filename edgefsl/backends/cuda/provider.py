"""ONNX Runtime's CUDA provider, on our stream and our buffers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edgefsl.backends.cuda.backend import Plan
from edgefsl.backends.cuda.device import Gpu
from edgefsl.backends.cuda.graph import recorded
from edgefsl.backends.cuda.memory import StagedArray
from edgefsl.backends.onnxruntime import cuda_session, import_runtime, reported, version
from edgefsl.bundle import Bundle


class ProviderRuntime:
    name = "cuda"
    activation_bytes = 0  # they lie in its own arena

    def __init__(self, gpu: Gpu, bundle: Bundle, precision: str) -> None:
        self._gpu, self._bundle, self._precision = gpu, bundle, precision
        self.version = version()
        self._sessions: dict[str, Any] = {}

    def plan(self, graph: str, inputs: Mapping[str, StagedArray]) -> Plan:
        session = self._session(graph)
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
        return Plan(self._gpu, inputs, outputs, recorded(self._gpu, enqueue))

    def _session(self, graph: str) -> Any:
        if graph not in self._sessions:
            self._sessions[graph] = cuda_session(
                self._bundle.graph(self._precision, graph),
                user_compute_stream=str(self._gpu.stream.handle),
                enable_cuda_graph="1",  # or it queues work on the host that must not be replayed
            )
        return self._sessions[graph]

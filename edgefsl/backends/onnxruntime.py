"""ONNX Runtime, on the CPU or through its CUDA provider."""

import io
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np

from edgefsl._util.parallel import core_count, map_on_threads
from edgefsl._util.shutdown import finished_before_exit
from edgefsl._util.text import one_line
from edgefsl.backends.probe import check_probe
from edgefsl.backends.protocol import gpu_batch_size
from edgefsl.bundle import INPUT_NAME, Bundle
from edgefsl.errors import BackendError

CPU_PROVIDER, CUDA_PROVIDER = "CPUExecutionProvider", "CUDAExecutionProvider"
CUDA_OPTIONS = {
    "arena_extend_strategy": "kSameAsRequested",  # a Jetson's memory is the CPU's too
    "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm for each new batch size
}
IMAGES_PER_CORE = 16
LONE_IMAGES_PER_STREAM = 5
CPU_PROBE_ROWS = 2  # the fewest that can show rows being mixed up


class OnnxRuntimeBackend:
    def __init__(self, bundle: Bundle, precision: str, *, on_gpu: bool) -> None:
        runtime = _import_runtime()
        self.name = "cuda" if on_gpu else "cpu"
        self.on_gpu = on_gpu
        self.precision = precision
        size = bundle.manifest.preprocessing.size
        self.batch_size = gpu_batch_size(size) if on_gpu else IMAGES_PER_CORE * core_count()
        self._runner = f"ONNX Runtime {runtime.__version__} on {'CUDA' if on_gpu else 'the CPU'}"
        self.description = f"{self._runner}, {precision}"
        if on_gpu:
            self._session = _cuda_session(runtime, bundle, precision)
        else:
            self._session = open_session(bundle.graph(precision), threads=1)
        self._bundle = bundle
        self._lone_images = 0
        self._session_on_all_cores: Any = None
        check_probe(
            self.embed, bundle, self.batch_size if on_gpu else CPU_PROBE_ROWS, precision, self._runner
        )

    @finished_before_exit()
    def embed(self, pixels: np.ndarray) -> np.ndarray:
        if (session := self._session) is None:
            raise BackendError(f"the {self.name} back end is closed")
        if len(pixels) == 1 and not self.on_gpu:
            session = self._session_for_a_lone_image() or session
        # An image a core stays in that core's cache, and is far faster than sharing out each small layer.
        rows, apply = (self.batch_size, map) if self.on_gpu else (1, map_on_threads)
        feeds = [{INPUT_NAME: pixels[start : start + rows]} for start in range(0, len(pixels), rows)]
        try:
            return np.concatenate([outputs[0] for outputs in apply(partial(session.run, None), feeds)])
        except Exception as error:  # ONNX Runtime's errors share no other base
            raise BackendError(f"{self._runner} failed: {one_line(error)}") from error

    def _session_for_a_lone_image(self) -> Any:
        """A camera's frames come singly, so each should have every core. A few don't repay the loading."""
        self._lone_images += 1
        if self._lone_images == LONE_IMAGES_PER_STREAM and core_count() > 1:
            self._session_on_all_cores = open_session(self._bundle.graph(self.precision))
        return self._session_on_all_cores

    def close(self) -> None:
        self._session = self._session_on_all_cores = None


def _import_runtime() -> Any:
    try:
        import onnxruntime
    except Exception as error:  # built for another NumPy, it raises more than ImportError
        raise BackendError(
            f"ONNX Runtime does not load ({one_line(error)}): `edgefsl doctor` gives the fix"
        ) from error
    return onnxruntime


@finished_before_exit()
def open_session(
    graph: bytes, provider: str | tuple[str, dict[str, str]] = CPU_PROVIDER, threads: int | None = None
) -> Any:
    runtime = _import_runtime()
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # faults are raised, and its remarks on a graph are of no use to users
    options.intra_op_num_threads = threads or core_count()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # frees the cores between runs
    try:
        session = runtime.InferenceSession(graph, options, [provider])
    except Exception as error:
        raise BackendError(f"ONNX Runtime cannot load the graph: {one_line(error)}") from error
    session.disable_fallback()  # or a failed run would move the session to the CPU
    return session


def _cuda_session(runtime: Any, bundle: Bundle, precision: str) -> Any:
    if CUDA_PROVIDER not in runtime.get_available_providers():
        raise BackendError(
            f"ONNX Runtime {runtime.__version__} is the CPU build: uninstall onnxruntime, "
            "then install onnxruntime-gpu afresh"
        )
    # When CUDA fails to start, ONNX Runtime prints why among the results, and carries on with the CPU.
    with redirect_stdout(io.StringIO()) as printed:
        if hasattr(runtime, "preload_dlls"):  # from 1.21; finds CUDA and cuDNN where pip puts them
            runtime.preload_dlls()
        session = open_session(bundle.graph(precision), (CUDA_PROVIDER, CUDA_OPTIONS))
    if CUDA_PROVIDER not in session.get_providers():
        lines = printed.getvalue().splitlines()
        cause = next(
            (line for line in lines if line.startswith(("EP Error", "Failed"))), "see its message above"
        )
        raise BackendError(f"ONNX Runtime's CUDA provider does not start: {cause}")
    return session

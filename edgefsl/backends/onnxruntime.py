"""ONNX Runtime on arrays in the host's memory: on the CPU, or on CUDA where pycuda is missing."""

import io
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache, partial
from pathlib import Path
from threading import get_ident
from typing import Any, BinaryIO

import numpy as np

from edgefsl._util.files import atomic_write, cache_dir, file_checksum
from edgefsl._util.parallel import core_count, finished_before_exit, map_on_threads
from edgefsl._util.text import one_line
from edgefsl.backends.cuda.cache import fingerprint, read_checksummed, write_checksummed
from edgefsl.backends.protocol import check_probe, gpu_batch_size
from edgefsl.bundle import INPUT_NAME, OUTPUT_NAME, POOLED, Bundle
from edgefsl.errors import BackendError
from edgefsl.solvers import Kernel

log = logging.getLogger(__name__)

CPU_PROVIDER, CUDA_PROVIDER = "CPUExecutionProvider", "CUDAExecutionProvider"
CUDA_OPTIONS = {
    "arena_extend_strategy": "kSameAsRequested",  # a Jetson's memory is the CPU's too
    "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm for each new batch size
}
WARNINGS, FATAL_ERRORS = 2, 4  # ONNX Runtime's log levels
IMAGES_PER_CORE = 8
MIN_STREAM_RUNS = 5  # lone runs that repay loading a second session
CPU_PROBE_ROWS = 2  # the fewest that can show rows being mixed up


class OnnxRuntimeBackend:
    kernel: Kernel | None = None

    def __init__(self, bundle: Bundle, precision: str, *, on_gpu: bool, batch_size: int | None) -> None:
        self.name = "cuda" if on_gpu else "cpu"
        self.on_gpu = on_gpu
        self.precision = precision
        runner = f"{version()} on {'CUDA' if on_gpu else 'the CPU'}"
        self.description = f"{runner}, {precision}"
        size = bundle.manifest.preprocessing.size
        fastest = gpu_batch_size(size) if on_gpu else IMAGES_PER_CORE * core_count()
        self.batch_size = min(fastest, batch_size or fastest)
        self._bundle = bundle
        self._networks: dict[str, Sessions] | None = {}
        check_probe(self.embed, bundle, self.batch_size if on_gpu else CPU_PROBE_ROWS, precision, runner)

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        network = self.load(POOLED)

        def run(batch: np.ndarray) -> np.ndarray:
            return network.run({INPUT_NAME: batch}, [OUTPUT_NAME])[OUTPUT_NAME]

        # An image a core stays in that core's cache, and is far faster than sharing out each small layer.
        rows, apply = (self.batch_size, map) if self.on_gpu else (1, map_on_threads)
        return np.concatenate(list(apply(run, np.split(pixels, range(rows, len(pixels), rows)))))

    def prepare(self, graph: str, inputs: Mapping[str, np.ndarray]) -> "Sessions":
        return self.load(graph)  # a session takes any shape

    def load(self, graph: str) -> "Sessions":
        if (networks := self._networks) is None:
            raise BackendError(f"the {self.name} back end is closed")
        if graph not in networks:
            networks[graph] = Sessions(self._bundle, self.precision, graph, self.on_gpu)
        return networks[graph]

    def close(self) -> None:
        self._networks = None


class Sessions:
    """One graph. On the CPU, runs side by side get a core each, and a camera's lone runs get every core."""

    def __init__(self, bundle: Bundle, precision: str, graph: str, on_gpu: bool) -> None:
        self._open_on_cpu = partial(cached_session, bundle, precision, graph)
        self._session = (
            cuda_session(bundle.graph(precision, graph)) if on_gpu else self._open_on_cpu(threads=1)
        )
        self._session_on_all_cores: Any = self._session if on_gpu or core_count() == 1 else None
        self._running: set[int] = set()  # threads
        self._lone_runs = 0  # in a row

    def run(self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]) -> dict[str, np.ndarray]:
        self._lone_runs = 0 if self._running else self._lone_runs + 1
        self._running.add(get_ident())
        try:
            session = self._session if self._lone_runs < MIN_STREAM_RUNS else self._stream_session()
            with reported("failed"):
                return dict(zip(outputs, session.run(list(outputs), dict(inputs)), strict=True))
        finally:
            self._running.remove(get_ident())

    def _stream_session(self) -> Any:
        self._session_on_all_cores = self._session_on_all_cores or self._open_on_cpu()
        return self._session_on_all_cores


def import_runtime() -> Any:
    try:
        import onnxruntime
    except Exception as error:  # built for another NumPy, it raises more than ImportError
        raise BackendError(
            f"ONNX Runtime does not load ({one_line(error)}): `edgefsl doctor` gives the fix"
        ) from error
    return onnxruntime


def version() -> str:
    return f"ONNX Runtime {import_runtime().__version__}"


@contextmanager
def reported(failure: str) -> Iterator[None]:
    """Around a call into ONNX Runtime, whose errors share no base class but Exception."""
    with finished_before_exit():
        try:
            yield
        except Exception as error:
            raise BackendError(f"{version()} {failure}: {one_line(error)}") from error


def open_session(
    graph: bytes | Path,
    provider: str | tuple[str, dict[str, str]] = CPU_PROVIDER,
    threads: int | None = None,
    save_to: BinaryIO | None = None,
) -> Any:
    """A session for an ONNX graph, or for a file that holds it optimised, as `save_to` receives it."""
    runtime = import_runtime()
    options = runtime.SessionOptions()
    options.log_severity_level = WARNINGS if log.isEnabledFor(logging.DEBUG) else FATAL_ERRORS
    options.intra_op_num_threads = threads or core_count()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # frees the cores between runs
    options.enable_mem_pattern = provider != CPU_PROVIDER  # there, it takes more memory and saves no time
    if isinstance(graph, Path):
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if save_to:
        options.optimized_model_filepath = f"/dev/fd/{save_to.fileno()}"
    with reported("cannot load the graph"):
        # With its fallback, a failed start or run would move to the CPU, and say so among the results.
        session = runtime.InferenceSession(graph, options, [provider], enable_fallback=False)
    session.disable_fallback()  # releases before 1.23 ignore that keyword
    return session


def cached_session(bundle: Bundle, precision: str, graph: str, threads: int | None = None) -> Any:
    """A CPU session. Optimising a graph takes much of the time and memory to start, so it is cached."""
    with suppress(OSError, BackendError):  # the cache may be read-only or full
        # The optimised layout depends on the width of the processor's vectors.
        abilities = re.findall("(?m)^(?:flags|Features).*", Path("/proc/cpuinfo").read_text())[:1]
        name = fingerprint(bundle.digest(precision, graph), version(), abilities)
        path, checksum = (cache_dir() / "graphs" / f"{name}.{suffix}" for suffix in ("onnx", "checksum"))
        if path.is_file() and file_checksum(path) == read_checksummed(checksum):
            return open_session(path, threads=threads)
        with atomic_write(path) as stream:
            session = open_session(bundle.graph(precision, graph), threads=threads, save_to=stream)
            write_checksummed(checksum, file_checksum(Path(f"/dev/fd/{stream.fileno()}")))
        return session
    return open_session(bundle.graph(precision, graph), threads=threads)


def require_cuda_build() -> None:
    if CUDA_PROVIDER not in import_runtime().get_available_providers():
        raise BackendError(
            f"{version()} is the CPU build: uninstall onnxruntime, then install onnxruntime-gpu afresh"
        )


@cache
def _load_cuda_libraries() -> None:
    """Find CUDA and cuDNN where pip puts them."""
    with redirect_stdout(io.StringIO()) as printed:  # or what it misses would be listed among the results
        if hasattr(runtime := import_runtime(), "preload_dlls"):  # from 1.21
            runtime.preload_dlls()
    log.debug("ONNX Runtime: %s", one_line(printed.getvalue()) or "found its CUDA libraries")


def cuda_session(graph: bytes, **options: str) -> Any:
    """A session on the CUDA provider, with `options` beside the usual ones."""
    _load_cuda_libraries()
    session = open_session(graph, (CUDA_PROVIDER, CUDA_OPTIONS | options), threads=1)
    if CUDA_PROVIDER not in session.get_providers():
        raise BackendError("ONNX Runtime's CUDA provider does not start: see its message above")
    return session

"""From ONNX to a serialised engine. Precision is the graph's own, as TensorRT 11 demands."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

from edgefsl.backends.cuda.cache import read_checksummed, write_checksummed
from edgefsl.backends.tensorrt.library import TensorRT
from edgefsl.bundle import INPUT_NAME

SINGLE_PROFILE, BATCH_PROFILE = 0, 1


def build_engine(
    trt: TensorRT, onnx: bytes, *, size: int, batch_size: int, workspace: int, timings_path: Path
) -> bytes:
    """An engine for images of `size` pixels, tuned both for one image and for `batch_size`."""
    api = trt.api
    builder = trt.call("start", api.Builder, trt.logger)
    network = builder.create_network(1 << int(api.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = api.OnnxParser(network, trt.logger)  # owns the weights until the build ends
    trt.call("read the ONNX graph", parser.parse, onnx)

    config = builder.create_builder_config()
    config.set_memory_pool_limit(api.MemoryPoolType.WORKSPACE, workspace)
    for batches in (1, 1, 1), (2, batch_size, batch_size):  # least, tuned for, most
        profile = builder.create_optimization_profile()
        profile.set_shape(INPUT_NAME, *[(batch, size, size, 3) for batch in batches])
        config.add_optimization_profile(profile)

    # Most of a build is spent timing layers, which other models and precisions share.
    timings = config.create_timing_cache(read_checksummed(timings_path) or b"")
    timed = timings is not None and config.set_timing_cache(timings, ignore_mismatch=False)
    engine = trt.call("build the engine", _build_interruptibly, api, builder, network, config)
    if timed:
        with suppress(OSError):
            write_checksummed(timings_path, bytes(timings.serialize()))
    return bytes(engine)


def _build_interruptibly(api: Any, builder: Any, network: Any, config: Any) -> Any:
    """Build on another thread: on this one, Ctrl-C would land in a TensorRT callback, which swallows it."""
    abandoned = Event()

    class Monitor(api.IProgressMonitor):
        def phase_start(self, phase: str, parent: str | None, steps: int) -> None: ...

        def phase_finish(self, phase: str) -> None: ...

        def step_complete(self, phase: str, step: int) -> bool:
            return not abandoned.is_set()

    config.progress_monitor = Monitor()
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(builder.build_serialized_network, network, config).result()
        finally:
            abandoned.set()

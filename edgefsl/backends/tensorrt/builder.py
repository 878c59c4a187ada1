"""From ONNX to a serialised engine. Precision is the graph's own, as TensorRT 11 demands."""

import atexit
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

from edgefsl.backends.cuda.cache import read_checksummed, write_checksummed
from edgefsl.backends.cuda.worker import Worker
from edgefsl.backends.tensorrt.library import TensorRT
from edgefsl.bundle import INPUT_NAME

Shape = tuple[int, ...]
Profile = Mapping[str, tuple[Shape, ...]]  # each input's smallest and largest shape; tuned for the largest

_under_way: set[Event] = set()  # setting one abandons its build


def batch_profiles(size: int, batch_size: int) -> list[Profile]:
    """One profile for a lone image of `size` pixels, and one for up to `batch_size` of them."""
    one, two, most = ((rows, size, size, 3) for rows in (1, 2, batch_size))
    return [{INPUT_NAME: (one, one)}, {INPUT_NAME: (two, most)}]


def build_engine(
    trt: TensorRT, onnx: bytes, profiles: Sequence[Profile], *, workspace: int, timings_path: Path
) -> bytes:
    api = trt.api
    builder = trt.call("start", api.Builder, trt.logger)
    network = builder.create_network(1 << int(api.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = api.OnnxParser(network, trt.logger)  # owns the weights until the build ends
    trt.call("read the ONNX graph", _parse, parser, onnx)

    config = builder.create_builder_config()
    config.set_memory_pool_limit(api.MemoryPoolType.WORKSPACE, workspace)
    for shapes in profiles:
        profile = builder.create_optimization_profile()
        for name, (smallest, largest) in shapes.items():
            profile.set_shape(name, smallest, largest, largest)
        config.add_optimization_profile(profile)

    # Most of a build is spent timing layers, which other models and precisions share.
    timings = config.create_timing_cache(read_checksummed(timings_path) or b"")
    timed = timings is not None and config.set_timing_cache(timings, ignore_mismatch=False)
    engine = trt.call("build the engine", _build_interruptibly, api, builder, network, config)
    if timed:
        with suppress(OSError):
            write_checksummed(timings_path, bytes(timings.serialize()))
    return bytes(engine)


def _parse(parser: Any, onnx: bytes) -> bool:
    """The parser keeps its errors to itself until it is asked. The first is the cause of the rest."""
    if not parser.parse(onnx):
        raise RuntimeError(parser.get_error(0) if parser.num_errors else "it is not ONNX")
    return True


def _build_interruptibly(api: Any, builder: Any, network: Any, config: Any) -> Any:
    """Build on another thread: on this one, Ctrl-C would land in a TensorRT callback, which swallows it."""
    abandoned = Event()

    class Monitor(api.IProgressMonitor):
        def phase_start(self, phase: str, parent: str | None, steps: int) -> None: ...

        def phase_finish(self, phase: str) -> None: ...

        def step_complete(self, phase: str, step: int) -> bool:
            return not abandoned.is_set()

    config.progress_monitor = Monitor()
    _under_way.add(abandoned)
    try:
        engine = Worker().call(lambda: builder.build_serialized_network(network, config), abandoned.set)
    finally:
        _under_way.discard(abandoned)
    if abandoned.is_set():
        raise RuntimeError("the build was abandoned")
    return engine


@atexit.register
def abandon_builds() -> None:
    """Make the builds under way fail soon. Ctrl-C stops only the main thread's, so call this on shutdown."""
    for abandoned in _under_way.copy():
        abandoned.set()

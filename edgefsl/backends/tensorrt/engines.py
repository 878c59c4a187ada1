"""Engines are built once on the device, and cached under everything that they depend on."""

import logging
import platform
from pathlib import Path
from typing import Any

from edgefsl._util.files import cache_dir
from edgefsl.backends.cuda.cache import fingerprint, load_or_make
from edgefsl.backends.cuda.device import Gpu
from edgefsl.backends.tensorrt.builder import build_engine
from edgefsl.backends.tensorrt.library import TensorRT
from edgefsl.bundle import Bundle
from edgefsl.jetson import find_board

log = logging.getLogger(__name__)

MAX_WORKSPACE = 2**30


def load_engine(trt: TensorRT, gpu: Gpu, bundle: Bundle, precision: str, batch_size: int) -> tuple[Any, Path]:
    """The engine for one graph of `bundle`, and where it is cached."""
    board = find_board()
    # Every Orin has one name and capability, and its SM count changes with the power mode.
    device = fingerprint(
        trt.version, platform.machine(), board and board.l4t, gpu.name, gpu.capability, gpu.multiprocessors
    )
    folder = cache_dir() / "engines"
    path = folder / f"{precision}-{fingerprint(device, bundle.digest(precision), batch_size)}.engine"

    def build() -> bytes:
        log.info("Building the %s engine for %s, which can take minutes", precision, gpu.description)
        return build_engine(
            trt,
            bundle.graph(precision),
            size=bundle.manifest.preprocessing.size,
            batch_size=batch_size,
            workspace=min(MAX_WORKSPACE, gpu.memory // 8),  # a Jetson's memory is the CPU's too
            timings_path=folder / f"{device}.timings",
        )

    def load(serialised: bytes) -> Any:
        with gpu.active():
            runtime = trt.call("start", trt.api.Runtime, trt.logger)  # the engine keeps it alive
            return trt.call("load the engine", runtime.deserialize_cuda_engine, serialised)

    return load_or_make(path, build, load), path

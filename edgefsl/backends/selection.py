"""Choosing a back end and a precision, and building an engine ahead of its first use."""

import logging
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from edgefsl._util.choices import BACKENDS, PRECISIONS, check_choice
from edgefsl._util.files import StrPath
from edgefsl._util.text import one_line
from edgefsl.backends.cuda.device import gpu_present, open_gpu
from edgefsl.backends.protocol import Backend
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.errors import BackendError, BundleError

log = logging.getLogger(__name__)
Opened = TypeVar("Opened")


def open_backend(
    bundle: Bundle, name: str = "auto", precision: str = "auto", batch_size: int | None = None
) -> Backend:
    """Start a back end and check it against the bundle's probe. Only `auto` ever tries another.

    `batch_size` limits the images that run at once. With 1, a camera's stream prepares no larger batch.
    """
    check_choice("back end", name, BACKENDS)
    check_choice("precision", precision, PRECISIONS)
    if name != "auto":
        return _open_named(bundle, name, precision, batch_size)
    for candidate in ("tensorrt", "cuda") if gpu_present() else ():
        start = partial(_open_named, bundle, candidate, precision, batch_size)
        if backend := _attempt(start, f"Passing over the {candidate} back end"):
            break
    else:
        backend = _open_named(bundle, "cpu", precision, batch_size)
    log.info("Using %s", backend.description)
    return backend


def cache_engine(model: StrPath, precision: str = "auto") -> Path:
    """Build and check a model's TensorRT engine unless it is cached, and return its file."""
    from edgefsl.backends.cuda.cache import forget_failures, read_checksummed
    from edgefsl.backends.tensorrt.runtime import engine_path

    forget_failures()
    bundle = open_bundle(model)
    backend = open_backend(bundle, "tensorrt", precision)
    backend.close()
    path = engine_path(bundle, backend.precision)
    if read_checksummed(path) is None:
        raise BackendError(f"the engine was built, but could not be saved as {path}")
    return path


def prebuild_engine(bundle_path: StrPath) -> None:
    """Build a new bundle's engine, where there are TensorRT and a GPU. The bundle is good either way."""
    if gpu_present() and find_spec("tensorrt"):
        _attempt(partial(cache_engine, Path(bundle_path)), "No engine is cached")


def _open_named(bundle: Bundle, name: str, precision: str, batch_size: int | None) -> Backend:
    start = partial(_starter(name), bundle, batch_size=batch_size)
    if precision != "auto":
        return start(precision)
    if name != "cpu" and "fp16" in bundle.precisions:
        return _attempt(partial(start, "fp16"), "Trying fp32 in place of fp16") or start("fp32")
    return start("fp32")


def _starter(name: str) -> Callable[..., Backend]:
    """Load a back end's libraries, whose faults no other precision would mend."""
    if name == "tensorrt":
        from edgefsl.backends.cuda.backend import GpuBackend
        from edgefsl.backends.tensorrt.runtime import TensorRTRuntime, load_tensorrt

        load_tensorrt()
        open_gpu()
        return partial(GpuBackend, TensorRTRuntime)

    from edgefsl.backends.onnxruntime import OnnxRuntimeBackend, require_cuda_build

    if name == "cuda":
        require_cuda_build()
        if _attempt(open_gpu, "Running without CUDA graphs or the solver kernel"):
            from edgefsl.backends.cuda.backend import GpuBackend
            from edgefsl.backends.cuda.provider import ProviderRuntime

            return partial(GpuBackend, ProviderRuntime)
    return partial(OnnxRuntimeBackend, on_gpu=name == "cuda")


def _attempt(start: Callable[[], Opened], consequence: str) -> Opened | None:
    """What `start` returns; or None, after a warning that gives the cause."""
    try:
        return start()
    except BundleError:
        raise  # no other back end would read it either
    except Exception as error:  # native libraries raise more than they document
        # As text: a log handler that kept the exception would keep the GPU's memory too.
        expected = isinstance(error, BackendError)
        log.warning("%s: %s", consequence, one_line(error if expected else repr(error)))
        if not expected:
            log.debug("Where it was raised:", exc_info=True)
        return None

"""The back ends that run a bundle's network, and the choice between them."""

import logging
from pathlib import Path
from typing import cast

from edgefsl._util.choices import BACKENDS, PRECISIONS, check_choice
from edgefsl._util.files import StrPath
from edgefsl.backends.cuda.cache import read_checksummed
from edgefsl.backends.cuda.device import gpu_present
from edgefsl.backends.probe import ProbeError
from edgefsl.backends.protocol import Backend
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.errors import BackendError

__all__ = ["Backend", "cache_engine", "open_backend", "prebuild_engine"]

log = logging.getLogger(__name__)


def open_backend(bundle: Bundle, name: str = "auto", precision: str = "auto") -> Backend:
    """Start a back end and check it against the bundle's probe. Only `auto` ever tries another."""
    check_choice("back end", name, BACKENDS)
    check_choice("precision", precision, PRECISIONS)
    if name != "auto":
        return _open_named(bundle, name, precision)
    backend = _open_fastest(bundle, precision)
    log.info("Using %s", backend.description)
    return backend


def cache_engine(model: StrPath, precision: str = "auto") -> Path:
    """Build and check a model's TensorRT engine unless it is cached, and return its file."""
    from edgefsl.backends.tensorrt.backend import TensorRTBackend

    backend = cast(TensorRTBackend, open_backend(open_bundle(model), "tensorrt", precision))
    backend.close()
    if read_checksummed(backend.engine_path) is None:
        raise BackendError(f"the engine was built, but could not be saved as {backend.engine_path}")
    return backend.engine_path


def prebuild_engine(bundle_path: StrPath) -> None:
    """Build a new bundle's engine, where there are TensorRT and a GPU. The bundle is good either way."""
    from edgefsl.backends.tensorrt.library import installed_module

    if gpu_present() and installed_module():
        try:
            cache_engine(Path(bundle_path))
        except BackendError as error:
            log.warning("No engine is cached: %s", error)


def _open_fastest(bundle: Bundle, precision: str) -> Backend:
    for name in ("tensorrt", "cuda") if gpu_present() else ():
        try:
            return _open_named(bundle, name, precision)
        except BackendError as error:
            log.warning("Passing over the %s back end: %s", name, error)
    return _open_named(bundle, "cpu", precision)


def _open_named(bundle: Bundle, name: str, precision: str) -> Backend:
    if precision != "auto":
        return _start(bundle, name, precision)
    if name != "cpu" and "fp16" in bundle.precisions:
        try:
            return _start(bundle, name, "fp16")
        except ProbeError as error:
            log.warning(
                "%s; trying fp32", str(error)
            )  # as text, or a log handler could keep the engine alive
    return _start(bundle, name, "fp32")


def _start(bundle: Bundle, name: str, precision: str) -> Backend:
    if name == "tensorrt":
        from edgefsl.backends.tensorrt.backend import TensorRTBackend

        return TensorRTBackend(bundle, precision)
    from edgefsl.backends.onnxruntime import OnnxRuntimeBackend

    return OnnxRuntimeBackend(bundle, precision, on_gpu=name == "cuda")

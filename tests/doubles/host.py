"""The tests' view of the stand-in driver: its counts and memory, and a network's answers from the CPU."""

import ctypes
import math
from functools import cache, lru_cache

import numpy as np
from onnxruntime import InferenceSession, SessionOptions

from edgefsl.backends.cuda.device import DRIVER_LIBRARY

CALLS = (
    "allocate", "capture", "copy", "download", "enqueue", "graph", "launch", "load", "memset", "synchronize",
    "upload",
)  # fmt: skip


@cache
def driver():
    """The stand-in, or None under a real driver."""
    library = ctypes.CDLL(DRIVER_LIBRARY)
    if not hasattr(library, "stand_in_count"):
        return None
    library.stand_in_count.restype = ctypes.POINTER(ctypes.c_long)
    library.stand_in_is_allocated.restype = ctypes.c_bool
    return library


def counter(name):
    return driver().stand_in_count(name.encode()).contents


def memory(address, shape, dtype):
    """The array at a device address."""
    count = math.prod(shape) * np.dtype(dtype).itemsize
    assert driver().stand_in_is_allocated(ctypes.c_void_p(address), ctypes.c_size_t(count))
    return np.frombuffer((ctypes.c_char * count).from_address(address), dtype).reshape(shape)


@lru_cache(maxsize=4)
def _cpu_session(onnx):
    options = SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return InferenceSession(onnx, options, ["CPUExecutionProvider"])


def output_names(onnx):
    return [output.name for output in _cpu_session(onnx).get_outputs()]


def answers(onnx, inputs):
    """Each output of a graph. Probes repeat their images, and tests are quicker for embedding each once."""
    session = _cpu_session(onnx)
    if len(inputs) > 1:
        return dict(zip(output_names(onnx), session.run(None, inputs), strict=True))
    distinct = {image.tobytes(): image for image in inputs["pixels"]}
    rows = dict(zip(distinct, session.run(None, {"pixels": list(distinct.values())})[0], strict=True))
    return {"features": np.stack([rows[image.tobytes()] for image in inputs["pixels"]])}

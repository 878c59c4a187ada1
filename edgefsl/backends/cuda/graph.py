"""CUDA graphs, which replay a network's hundreds of launches as one. pycuda has none, so this is ctypes."""

from collections.abc import Callable
from ctypes import byref, c_ulonglong, c_void_p

from edgefsl.backends.cuda.device import Gpu
from edgefsl.errors import BackendError

RELAXED_CAPTURE = 2  # other threads, and the garbage collector on this one, may go on calling CUDA


class Graph:
    """A recording of what `enqueue` puts on the GPU's stream, with its shapes and addresses."""

    def __init__(self, gpu: Gpu, enqueue: Callable[[], None]) -> None:
        self._driver = gpu.driver
        self._stream = c_void_p(gpu.stream.handle)
        self._executable = c_void_p()
        recording = c_void_p()
        self._call("cuStreamBeginCapture_v2", self._stream, RELAXED_CAPTURE)
        try:
            try:
                enqueue()
            finally:
                self._call("cuStreamEndCapture", self._stream, byref(recording))
            self._call("cuGraphInstantiateWithFlags", byref(self._executable), recording, c_ulonglong(0))
        finally:
            if recording:
                self._driver.cuGraphDestroy(recording)
        gpu.tie(self, self._executable, self._driver.cuGraphExecDestroy)

    def launch(self) -> None:
        self._call("cuGraphLaunch", self._executable, self._stream)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise BackendError(f"{function} failed with CUDA error {status}")

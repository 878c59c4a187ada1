"""CUDA graphs, which replay a network's hundreds of launches as one. pycuda has none, so this is ctypes."""

import logging
from collections.abc import Callable
from ctypes import byref, c_ulonglong, c_void_p

from edgefsl.backends.cuda.device import Gpu
from edgefsl.errors import BackendError

log = logging.getLogger(__name__)

RELAXED_CAPTURE = 2  # other threads, and the garbage collector on this one, may go on calling CUDA


def recorded(gpu: Gpu, enqueue: Callable[[], None]) -> Callable[[], None]:
    """What queues the same work as `enqueue`: a CUDA graph of it, if one can be recorded."""
    enqueue()  # the first run after a change of shape does work that cannot be recorded
    gpu.stream.synchronize()
    try:
        return CudaGraph(gpu, enqueue).launch
    except BackendError as error:
        log.warning("Running without a CUDA graph, which is slower: %s", str(error))
        return enqueue


class CudaGraph:
    """A recording of what `enqueue` puts on the GPU's stream, with its shapes and addresses."""

    def __init__(self, gpu: Gpu, enqueue: Callable[[], None]) -> None:
        self._enqueue = enqueue  # it owns the weights that the recording points to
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
        gpu.free_with(self, self._executable, self._driver.cuGraphExecDestroy)

    def launch(self) -> None:
        self._call("cuGraphLaunch", self._executable, self._stream)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise BackendError(f"{function} failed with CUDA error {status}")

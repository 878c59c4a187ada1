"""The one CUDA context and stream of a process, usable from any thread."""

import ctypes
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from edgefsl._util.parallel import finished_before_exit
from edgefsl.errors import BackendError

DRIVER_LIBRARY = "libcuda.so.1"
DEVICE_FILES = ("/dev/nvidiactl", "/dev/nvgpu", "/dev/nvhost-gpu")
NON_BLOCKING_STREAM = 1  # never waits for other libraries' work on the default stream

_opening = threading.Lock()


def gpu_present() -> bool:
    """Whether this machine has an NVIDIA driver or GPU, working or not. It starts neither."""
    try:
        ctypes.CDLL(DRIVER_LIBRARY)
    except OSError:
        return any(Path(name).exists() for name in DEVICE_FILES)
    return True


class Gpu:
    """The first CUDA device. Every call to `cuda`, `driver` or `stream` belongs inside `active()`."""

    def __init__(self, cuda: Any, driver: Any) -> None:
        self.cuda = cuda  # pycuda.driver
        self.driver = driver  # libcuda through ctypes, for what pycuda lacks
        cuda.init()
        device = cuda.Device(0)
        major, minor = device.compute_capability()
        self.name: str = device.name()
        self.capability: int = 10 * major + minor
        self.memory: int = device.total_memory()
        self.multiprocessors: int = device.get_attribute(cuda.device_attribute.MULTIPROCESSOR_COUNT)
        self.shared_bytes: int = device.get_attribute(cuda.device_attribute.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        version = cuda.get_driver_version()
        self.driver_version = f"{version // 1000}.{version % 1000 // 10}"
        self.description = f"{self.name} (sm_{self.capability}, {self.multiprocessors} SMs)"

        # TensorRT, ONNX Runtime and PyTorch use the primary context too, so addresses hold in all of them.
        self._context = device.retain_primary_context()
        self._lock, self._depth = threading.RLock(), 0
        # Held for a whole build, and taken before `active()`. A build may wait for the whole device, which
        # is an error while a CUDA graph is being recorded, so recording holds it too. Frames never do.
        self.building = threading.RLock()
        self._resources: dict[int, tuple[Any, Callable[[Any], object]]] = {}
        self._orphans: list[int] = []  # keys of the resources whose owners are gone
        with self.active():
            self.stream = cuda.Stream(NON_BLOCKING_STREAM)

        # Never collected: Python's shutdown would otherwise detach the context under those libraries.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Give this thread the GPU, and report the driver's errors as ours. Calls may nest."""
        with finished_before_exit(), self._lock:
            try:
                self._context.push()
                self._depth += 1
                try:
                    yield
                    while self._orphans and self._depth == 1:  # never in the middle of a recording
                        self._free(self._orphans.pop())
                finally:
                    self._depth -= 1
                    self._context.pop()
            except self.cuda.Error as error:
                raise BackendError(f"CUDA failed on {self.name}: {error}") from error

    def free_with(self, owner: object, resource: Any, free: Callable[[Any], object]) -> None:
        """Call `free(resource)` when `owner` is collected. Left alone, pycuda frees on one thread only."""
        self._resources[id(resource)] = resource, free
        weakref.finalize(owner, self._orphan, id(resource)).atexit = False

    def _orphan(self, key: int) -> None:
        self._orphans.append(key)
        # The collector may be on a thread that the lock's holder waits for. The holder then frees it.
        if self._lock.acquire(blocking=False):
            try:
                with self.active():
                    pass
            finally:
                self._lock.release()

    def _free(self, key: int) -> None:
        resource, free = self._resources.pop(key)
        free(resource)


def open_gpu() -> Gpu:
    with _opening:
        return _start()


@cache
def _start() -> Gpu:
    try:
        driver = ctypes.CDLL(DRIVER_LIBRARY)
    except OSError as error:
        raise BackendError(
            f"there is no NVIDIA driver here ({error}); a container needs `--runtime nvidia`"
        ) from error
    try:
        cuda = import_module("pycuda.driver")
    except ImportError as error:
        raise BackendError(f"pycuda does not load ({error}): install the jetson or gpu extra") from error
    try:
        return Gpu(cuda, driver)
    except cuda.Error as error:
        raise BackendError(f"CUDA does not start: {error}") from error

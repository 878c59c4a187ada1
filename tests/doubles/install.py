"""Puts the doubles in the place of the driver, TensorRT and nvcc."""

from contextlib import contextmanager

from doubles.driver import HostDriver
from doubles.engine import HostTensorRT
from edgefsl.backends import selection as backends
from edgefsl.backends.cuda import device as devices
from edgefsl.backends.cuda.solver import launcher, source, tasks
from edgefsl.backends.tensorrt import runtime
from edgefsl.backends.tensorrt.library import TensorRT


@contextmanager
def installed(kernel_library, patch):
    driver = HostDriver(kernel_library)
    driver.tensorrt = HostTensorRT(driver)
    driver.gpu, trt = devices.Gpu(driver, driver), TensorRT(driver.tensorrt)
    patch.setattr(devices, "_start", lambda: driver.gpu)
    patch.setattr(backends, "gpu_present", lambda: True)
    patch.setattr(runtime, "load_tensorrt", lambda: trt)
    patch.setattr(runtime, "build_engine", driver.tensorrt.build_engine)
    patch.setattr(source, "compile_cubin", lambda capability: b"compiled for the host")
    forget_kernels()
    yield driver
    forget_kernels()
    assert not any(driver.pushed.values()), "a context was left pushed"


def forget_kernels():
    for cached in launcher.load_kernels, tasks._available, tasks._staging:
        cached.cache_clear()

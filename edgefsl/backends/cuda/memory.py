"""Arrays that the GPU can reach. Make and use them inside `Gpu.active()`; the last reference frees them."""

import math
from functools import cached_property
from operator import methodcaller

import numpy as np
from numpy.typing import DTypeLike

from edgefsl.backends.cuda.device import Gpu


class DeviceArray:
    """An array in the GPU's memory, filled with zeros."""

    def __init__(self, gpu: Gpu, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._gpu = gpu
        self.shape, self.dtype = shape, np.dtype(dtype)
        self.row_bytes = math.prod(shape[1:]) * self.dtype.itemsize
        self.bytes = math.prod(shape) * self.dtype.itemsize
        allocation = gpu.cuda.mem_alloc(max(self.bytes, 1))  # the driver refuses 0 bytes
        gpu.free_with(self, allocation, methodcaller("free"))
        self.address = int(allocation)
        gpu.cuda.memset_d8_async(self.address, 0, self.bytes, gpu.stream)  # a graph runs once to be recorded

    @classmethod
    def copy_of(cls, gpu: Gpu, values: np.ndarray) -> "DeviceArray":
        """For data that is sent once."""
        values = np.ascontiguousarray(values)
        array = cls(gpu, values.shape, values.dtype)
        gpu.cuda.memcpy_htod_async(array.address, values, gpu.stream)
        gpu.stream.synchronize()
        return array

    def copy_from(self, source: "DeviceArray", rows: int, *, source_row: int = 0, row: int = 0) -> None:
        """Queue a copy of `rows` rows within the GPU."""
        self._gpu.cuda.memcpy_dtod_async(
            self.address + row * self.row_bytes,
            source.address + source_row * source.row_bytes,
            rows * self.row_bytes,
            self._gpu.stream,
        )


class StagedArray(DeviceArray):
    """A device array with a pinned twin on the host, for data that crosses on every call."""

    @cached_property
    def _pinned(self) -> np.ndarray:
        return _pinned(self._gpu, self, self.shape, self.dtype, flags=0)

    def upload(self, values: np.ndarray) -> None:
        """Queue `values` for the first rows. Wait for the stream before calling it again."""
        pinned = self._pinned[: len(values)]
        pinned[...] = values
        self._gpu.cuda.memcpy_htod_async(self.address, pinned, self._gpu.stream)

    def download(self) -> np.ndarray:
        """Queue a copy to the host. The result is valid from the stream's end until the next call."""
        self._gpu.cuda.memcpy_dtoh_async(self._pinned, self.address, self._gpu.stream)
        return self._pinned


class MappedArray:
    """Host memory that a kernel reads or writes in place. For a few numbers, that beats queueing a copy."""

    def __init__(self, gpu: Gpu, length: int, dtype: DTypeLike) -> None:
        self.values = _pinned(gpu, self, (length,), dtype, gpu.cuda.host_alloc_flags.DEVICEMAP)
        self.address: int = self.values.base.get_device_pointer()  # type: ignore[union-attr]


def _pinned(gpu: Gpu, owner: object, shape: tuple[int, ...], dtype: DTypeLike, flags: int) -> np.ndarray:
    values = gpu.cuda.pagelocked_empty(shape, np.dtype(dtype), mem_flags=flags)
    gpu.free_with(owner, values.base, methodcaller("free"))
    return values

"""Arrays on the GPU. They are made and used inside `Gpu.active()`, and freed with their last reference."""

import math
from operator import methodcaller

import numpy as np
from numpy.typing import DTypeLike

from edgefsl.backends.cuda.device import Gpu


class DeviceArray:
    def __init__(self, gpu: Gpu, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._gpu = gpu
        self.shape = shape
        self.row_bytes = math.prod(shape[1:]) * np.dtype(dtype).itemsize
        self.bytes = shape[0] * self.row_bytes
        allocation = gpu.cuda.mem_alloc(max(self.bytes, 1))  # the driver refuses 0 bytes
        gpu.tie(self, allocation, methodcaller("free"))
        self.address = int(allocation)

    @classmethod
    def holding(cls, gpu: Gpu, values: np.ndarray) -> "DeviceArray":
        """A copy of `values`, for data that is sent once."""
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

    def __init__(self, gpu: Gpu, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        super().__init__(gpu, shape, dtype)
        self._pinned = gpu.cuda.pagelocked_empty(shape, np.dtype(dtype))
        gpu.tie(self, self._pinned.base, methodcaller("free"))

    def upload(self, values: np.ndarray) -> None:
        """Queue `values` for the first rows. Call it again only after a `download` from any array."""
        pinned = self._pinned[: len(values)]
        pinned[...] = values
        self._gpu.cuda.memcpy_htod_async(self.address, pinned, self._gpu.stream)

    def download(self, rows: int) -> np.ndarray:
        """Wait for all queued work, and return a copy of the first rows."""
        pinned = self._pinned[:rows]
        self._gpu.cuda.memcpy_dtoh_async(pinned, self.address, self._gpu.stream)
        self._gpu.stream.synchronize()
        return pinned.copy()

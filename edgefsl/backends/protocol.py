"""What the encoder needs from a back end."""

from typing import Protocol

import numpy as np

GPU_BATCH_PIXELS = 25 * 224 * 224  # a batch's activations must stay small beside a 4 GB Orin's memory


class Backend(Protocol):
    name: str  # "tensorrt", "cuda" or "cpu"
    precision: str  # "fp32", "fp16" or "int8"
    description: str  # for people, such as "TensorRT 10.3.0 on Orin, fp16"
    on_gpu: bool
    batch_size: int  # the number of images a call that runs fastest

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        """(N, size, size, 3) uint8 to a new (N, D) float32 array, for any N from 1, on any thread."""
        ...

    def close(self) -> None:
        """Free what the back end holds. A second call does nothing."""
        ...


def gpu_batch_size(size: int) -> int:
    """25 images of 224 pixels, or the paper's whole task of 100 at 84."""
    return min(max(GPU_BATCH_PIXELS // size**2, 2), 100)

"""What the encoder needs from a back end, and the probe that every back end passes before it is used."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np

from edgefsl.bundle import Bundle, check_features
from edgefsl.solvers import Kernel

GPU_BATCH_PIXELS = 25 * 224 * 224  # a batch's activations must stay small beside a 4 GB Orin's memory


class Network(Protocol):
    """One of a bundle's graphs, ready to run inputs of one set of shapes on any thread."""

    def run(self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str]) -> dict[str, np.ndarray]:
        """Return the named outputs as new arrays.

        A GPU keeps a read-only input, such as a bank of patches, for as long as the same array is passed.
        """
        ...


class Backend(Protocol):
    name: str  # "tensorrt", "cuda" or "cpu"
    precision: str  # "fp32", "fp16" or "int8"
    description: str  # for people, such as "TensorRT 10.3.0 on Orin, fp16"
    on_gpu: bool
    batch_size: int  # the number of images a call that runs fastest
    kernel: Kernel | None  # the solver's CUDA kernel, on a GPU

    def embed(self, pixels: np.ndarray) -> np.ndarray:
        """(N, size, size, 3) uint8 to a new (N, D) float32 array, for any N from 1, on any thread."""
        ...

    def prepare(self, graph: str, inputs: Mapping[str, np.ndarray]) -> Network:
        """Open a graph for inputs shaped like these. It is the caller's to check.

        On TensorRT this can take minutes, during which other threads go on running their networks.
        """
        ...

    def close(self) -> None:
        """Free what the back end holds. A second call does nothing."""
        ...


def gpu_batch_size(size: int) -> int:
    """25 images of 224 pixels, or the paper's whole task of 100 at 84."""
    return min(max(GPU_BATCH_PIXELS // size**2, 2), 100)


def check_probe(
    embed: Callable[[np.ndarray], np.ndarray], bundle: Bundle, rows: int, precision: str, runner: str
) -> None:
    """Fill a batch of `rows` with the bundle's probe images in turn, and check every row."""
    images = np.arange(rows) % len(bundle.probe_pixels)
    check_features(embed(bundle.probe_pixels[images]), bundle.probe_features[images], precision, runner)

"""Pixels in either form: a Pillow image, or a NumPy array of samples (H, W, C)."""

import numpy as np
from PIL import Image

Pixels = Image.Image | np.ndarray

STRIP_ROWS = 256  # a large image is converted in strips, so that it is never copied whole


def size_of(pixels: Pixels) -> tuple[int, int]:
    return (pixels.shape[1], pixels.shape[0]) if isinstance(pixels, np.ndarray) else pixels.size


def checked_samples(array: np.ndarray) -> np.ndarray:
    """`array` as (H, W, C), unless it could be misread as an image that it is not."""
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise ValueError(f"its dtype is {array.dtype}; pass uint8 in the range 0 to 255, or uint16")
    is_grey = array.ndim == 2 and array.shape[1] not in (3, 4)  # those would be a list of colour pixels
    if not (is_grey or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise ValueError(f"its shape is {array.shape}; pass (height, width, 3) in RGB order, RGBA or grey")
    return np.atleast_3d(array)


def is_bgr_view(samples: np.ndarray) -> bool:
    """Whether `samples` is an OpenCV frame passed as `frame[..., ::-1]`, which NumPy copies slowly."""
    return samples.shape[2:] == (3,) and samples.strides[2] < 0


def to_image(pixels: Pixels) -> Image.Image:
    """`pixels` as a Pillow image. An array must be uint8."""
    if isinstance(pixels, Image.Image):
        return pixels
    if is_bgr_view(pixels):
        bgr = np.ascontiguousarray(pixels[..., ::-1])
        return Image.frombuffer("RGB", size_of(pixels), bgr, "raw", "BGR", 0, 1)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)

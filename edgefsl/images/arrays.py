"""Images that come as NumPy arrays."""

import numpy as np
from PIL import Image


def checked_samples(array: np.ndarray) -> np.ndarray:
    """`array` as (H, W, C), unless it could be misread as an image that it is not."""
    if array.dtype.kind != "u" or array.itemsize > 2:
        raise ValueError(f"its dtype is {array.dtype}; pass uint8 in the range 0 to 255, or uint16")
    is_grey = array.ndim == 2 and array.shape[1] not in (3, 4)  # those would be a list of colour pixels
    if not (is_grey or (array.ndim == 3 and array.shape[2] in (1, 3, 4))):
        raise ValueError(f"its shape is {array.shape}; pass (height, width, 3) in RGB order, RGBA or grey")
    if array[:1].max(initial=0) <= 1 and array.max(initial=0) == 1:  # one row clears nearly every image
        raise ValueError("its range is 0 to 1; pass values from 0 to 255")
    return np.atleast_3d(array)


def to_image(samples: np.ndarray) -> Image.Image:
    """A Pillow image of uint8 `samples` (H, W, C)."""
    if samples.shape[2] == 3 and samples[..., ::-1].flags.c_contiguous:
        # OpenCV's frame[..., ::-1]: Pillow swaps the channels as it copies, far faster than NumPy.
        return Image.frombuffer("RGB", samples.shape[1::-1], samples[..., ::-1], "raw", "BGR", 0, 1)
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)

"""Resizing 8-bit images with an antialiased bicubic filter, after block averaging where they are large.

Pillow defines the result. Features are sensitive to the filter, so OpenCV and pic-scale take over only the
steps in which they give nearly Pillow's pixels.
"""

from functools import cache
from typing import Any

import numpy as np
import pic_scale
from PIL import Image

from edgefsl.images.arrays import Pixels, is_bgr_view, size_of, to_image
from edgefsl.images.colour import flatten

Size = tuple[int, int]  # width, height

# Reduced JPEG decoding and block averaging are quick but crude. Stopping them at twice the wanted size keeps
# the features' cosine to those of a plain resize at about 0.999; at the size itself it falls to 0.97.
COARSE_MARGIN = 2
MIN_PIC_SCALE_RATIO = 1.5  # in a milder downscaling it cuts the filter's tails short


def resize(pixels: Pixels, size: Size) -> np.ndarray:
    """A Pillow image or uint8 samples (H, W, C), as new grey, RGB or CMYK samples of `size`."""
    width, height = size_of(pixels)
    across, down = max(width // (COARSE_MARGIN * size[0]), 1), max(height // (COARSE_MARGIN * size[1]), 1)

    def pic_scale_can_follow(across: int, down: int) -> bool:
        """After averaging such blocks. Unlike Pillow, it cannot allow for part of one at the edge."""
        is_strong = min(width / size[0], height / size[1]) >= MIN_PIC_SCALE_RATIO
        return is_strong and width % across == height % down == 0

    if isinstance(pixels, np.ndarray) and pixels.shape[2] in (1, 3):
        if (width, height) == size:
            return pixels.copy()
        # OpenCV rounds means up. Halving twice would turn a nearly white background pure white.
        pairs = min(across, 2), min(down, 2)
        if pic_scale_can_follow(*pairs) and (pairs == (1, 1) or opencv()):
            return _resize_frame(pixels, (width // pairs[0], height // pairs[1]), size)
    image = flatten(to_image(pixels))
    if pic_scale_can_follow(across, down) and image.mode != "CMYK":
        image = pic_scale.resize(image.reduce((across, down)), size, pic_scale.Resampling.BICUBIC)
    else:
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=COARSE_MARGIN)
    return np.atleast_3d(np.asarray(image))


def _resize_frame(samples: np.ndarray, halved: Size, size: Size) -> np.ndarray:
    if is_bgr_view(samples):
        return np.asarray(to_image(_resize_frame(samples[..., ::-1], halved, size)[..., ::-1]))
    if halved != size_of(samples):
        samples = np.atleast_3d(opencv().resize(samples, halved))  # at a half, the mean of each pair
    return np.atleast_3d(pic_scale.resize(_Unconverted(samples), size, pic_scale.Resampling.BICUBIC))


class _Unconverted:
    """An array with what pic-scale reads of a Pillow image. Making a real one takes as long as resizing."""

    def __init__(self, samples: np.ndarray) -> None:
        self.mode = "RGB" if samples.shape[2] == 3 else "L"
        self.size = size_of(samples)
        self.tobytes = np.ascontiguousarray(samples).tobytes  # alone, that is slow on a crop


@cache
def opencv() -> Any:
    """The cv2 module, or None where it does not load."""
    try:
        import cv2
    except Exception:  # built for another NumPy, it raises more than ImportError
        return None
    return cv2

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
    ratio = _ratio(pixels, size)
    if isinstance(pixels, np.ndarray) and pixels.shape[2] in (1, 3):
        if ratio >= MIN_PIC_SCALE_RATIO:
            return _resize_frame(pixels, size)
        if size_of(pixels) == size:
            return pixels.copy()
    image = flatten(to_image(pixels))
    if MIN_PIC_SCALE_RATIO <= ratio < 2 * COARSE_MARGIN and image.mode != "CMYK":
        image = pic_scale.resize(image, size, pic_scale.Resampling.BICUBIC)
    else:
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=COARSE_MARGIN)
    return np.atleast_3d(np.asarray(image))


def _ratio(pixels: Pixels, size: Size) -> float:
    """By how many times the side that changes least is downscaled."""
    return min(have / want for have, want in zip(size_of(pixels), size, strict=True))


def _resize_frame(samples: np.ndarray, size: Size) -> np.ndarray:
    if is_bgr_view(samples):
        return np.asarray(to_image(_resize_frame(samples[..., ::-1], size)[..., ::-1]))
    width, height = size_of(samples)
    if _ratio(samples, size) >= 2 * COARSE_MARGIN and width % 2 == height % 2 == 0 and (cv2 := opencv()):
        # At exactly a half, OpenCV gives the mean of each 2×2 block as fast as it can read them. It rounds
        # up, so a second halving would turn a nearly white background pure white, which the network notices.
        samples = np.atleast_3d(cv2.resize(samples, (width // 2, height // 2)))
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

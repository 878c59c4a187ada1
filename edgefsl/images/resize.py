"""Resizing 8-bit images: block averaging down to twice the size, and then an antialiased bicubic filter.

That is what Pillow's `resize` does, and a file gets Pillow's pixels up to rounding. A wide frame's blocks may
be larger, for speed. The filter is a matrix product here, which is twice as fast. Features are sensitive to
it: OpenCV's filters would set frames apart from examples that were enrolled from files.
"""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image

from edgefsl.images.arrays import STRIP_ROWS, Pixels, is_bgr_view, size_of, to_image
from edgefsl.images.colour import flat_strips, flatten, is_flat

Size = tuple[int, int]  # width, height

# Reduced JPEG decoding and block averaging are quick but crude. Stopping them at twice the wanted size keeps
# the features' cosine to those of a plain resize at about 0.999; at the size itself it falls to 0.97.
COARSE_MARGIN = 2
MIN_FRAME_MARGIN = 1.2  # for one side of a wide frame, where the filter is sharpened to match
SHARPENING = 0.35  # gives fine detail the contrast that it has from Pillow
MAX_FILTERED_PIXELS = 2**20  # a larger result is left to Pillow, which needs less memory
# The output rows and the columns of one matrix product: few enough that BLAS starts no threads for it.
BAND, TILE = 8, 720


def resize(pixels: Pixels, size: Size) -> np.ndarray:
    """A Pillow image or uint8 samples (H, W, C), as new grey, RGB or CMYK samples of `size`."""
    width, height = size_of(pixels)
    across, down = max(width // (COARSE_MARGIN * size[0]), 1), max(height // (COARSE_MARGIN * size[1]), 1)
    if math.prod(size) > MAX_FILTERED_PIXELS:
        image = flatten(to_image(pixels)).resize(size, Image.Resampling.BICUBIC, reducing_gap=COARSE_MARGIN)
        return np.atleast_3d(np.asarray(image))
    if isinstance(pixels, np.ndarray) and pixels.shape[2] in (1, 3) and (across * down == 1 or opencv()):
        return _resize_frame(pixels, int(math.log2(across)), int(math.log2(down)), size)
    image = to_image(pixels)
    strips = [image] if is_flat(image) else flat_strips(image, down * math.ceil(STRIP_ROWS / down))
    samples = np.atleast_3d(np.concatenate([np.asarray(strip.reduce((across, down))) for strip in strips]))
    return _bicubic(samples, (width, height), (across, down), size)


@cache
def opencv() -> Any:
    """The cv2 module, or None where it does not load."""
    try:
        import cv2
    except Exception:  # built for another NumPy, it raises more than ImportError
        return None
    return cv2


def halve_down_to(samples: np.ndarray, size: Size) -> np.ndarray:
    """Downscale by OpenCV's bilinear steps of at most a half. At exactly a half, that averages each pair."""
    while size_of(samples) != size:
        samples = opencv().resize(
            samples, (max(samples.shape[1] // 2, size[0]), max(len(samples) // 2, size[1]))
        )
    return samples


def _resize_frame(samples: np.ndarray, halvings_across: int, halvings_down: int, size: Size) -> np.ndarray:
    """`resize` for a grey or RGB array. OpenCV averages its blocks by halving, far faster than Pillow."""
    if size_of(samples) == size:
        return samples.copy()
    order = -1 if is_bgr_view(samples) else 1
    (width, height), most = size_of(samples), max(halvings_across, halvings_down)
    # Halving both sides at once is three times quicker than halving one, and leaves less to filter.
    if min(width / size[0], height / size[1]) >= MIN_FRAME_MARGIN * 2**most:
        halvings_across = halvings_down = most
    across, down = 2**halvings_across, 2**halvings_down
    goal = width // across, height // down
    small = np.atleast_3d(halve_down_to(samples[: goal[1] * down, : goal[0] * across, ::order], goal))
    # A mean of n integers that is rounded half up gains 1/2n. Pillow gains that once, and halving at every
    # step. Left in, the excess would turn a nearly white background pure white, which the network notices.
    fewer, more = sorted((halvings_across, halvings_down))
    excess = fewer / 8 + (more - fewer) / 4 - 1 / (2 * across * down)
    offset = min(max(excess, 0), 0.45)  # under a half, so that a flat colour keeps its value
    return _bicubic(small, (width, height), (across, down), size, order, offset)


def _bicubic(
    samples: np.ndarray, source: Size, block: Size, size: Size, order: int = 1, offset: float = 0
) -> np.ndarray:
    """Resize `samples` (H, W, C), each of which is the mean of a `block` of an image of size `source`.

    An `order` of -1 reverses the channels, and `offset` is taken from every value.
    """
    if source == size:
        return samples
    height, width, channels = samples.shape
    columns = _filter_rows(samples.reshape(height, -1), source[1] / block[1], size[1], block[1])
    planes = _filter_rows(columns.reshape(width, -1), source[0] / block[0], size[0], block[0])
    planes += 0.5 - offset
    rounded = planes.clip(0, 255, out=planes).astype(np.uint8)
    return np.dstack(list(rounded.reshape(channels, size[1], size[0])[::order]))


def _filter_rows(values: np.ndarray, span: float, count: int, block: int) -> np.ndarray:
    """Resample `values` (L, N) to `count` rows. The result is transposed, ready for the other axis."""
    # Keys' parameter is Pillow's -0.5, sharpened to undo the blur of blocks that are twice Pillow's.
    is_coarse = block > 1 and span < COARSE_MARGIN * count
    a = -0.5 - is_coarse * SHARPENING * (count / span) ** 2
    (rows, weights), length = _bands(len(values), span, count, a), values.shape[1]
    result = np.empty((length, len(rows), BAND), np.float32)
    for start in range(0, length, TILE):
        tile = slice(start, start + TILE)
        inputs = values[rows, tile].astype(np.float32, copy=False)
        np.matmul(inputs.transpose(0, 2, 1), weights, out=result[tile].transpose(1, 0, 2))
    return result.reshape(length, -1)[:, :count]


@lru_cache(maxsize=64)
def _bands(length: int, span: float, count: int, a: float) -> tuple[np.ndarray, np.ndarray]:
    """The filter's banded matrix, as B bands of input rows (B, K) and their weights (B, K, BAND)."""
    scale = span / count
    stretch = max(scale, 1)  # a filter that downscales is as much wider
    outputs = np.arange(math.ceil(count / BAND) * BAND).clip(max=count - 1)
    centres = (outputs.reshape(-1, 1, BAND) + 0.5) * scale - 0.5
    taps = min(math.ceil((BAND - 1) * scale + 4 * stretch), length)
    firsts = np.ceil(centres[:, 0, 0] - 2 * stretch).astype(int).clip(0, length - taps)
    rows = np.add.outer(firsts, np.arange(taps))
    x = np.abs(rows[..., None] - centres) / stretch
    cubic = np.where(x < 1, ((a + 2) * x - a - 3) * x**2 + 1, a * (x - 1) * (x - 2) ** 2) * (x < 2)
    return rows, (cubic / cubic.sum(axis=1, keepdims=True)).astype(np.float32)

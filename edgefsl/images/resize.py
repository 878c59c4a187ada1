"""Resizing 8-bit images: block averaging down to twice the size, and then an antialiased bicubic filter.

That is what Pillow's `resize` does, and the pixels are Pillow's up to rounding, on any machine. Features are
sensitive to the filter, so a cruder one would set frames apart from examples that were enrolled from files.
"""

import math
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image

from edgefsl.images.arrays import is_bgr_view, to_image
from edgefsl.images.colour import flatten

Size = tuple[int, int]  # width, height

# Reduced JPEG decoding and block averaging are quick but crude. Stopping them at twice the wanted size keeps
# the features' cosine to those of a plain resize at about 0.999; at the size itself it falls to 0.97.
COARSE_MARGIN = 2
# Work is cut into pieces that stay in a core's cache, and that are too small for BLAS or OpenCV to share
# out among threads of their own.
BAND = 8  # resized rows or columns
TILE_BANDS, TILE_VALUES = 14, 768
STRIP_PIXELS = 95_000  # once halved


def resize(pixels: Image.Image | np.ndarray, size: Size) -> np.ndarray:
    """A Pillow image or uint8 samples (H, W, C), as grey, RGB or CMYK samples of `size`."""
    if isinstance(pixels, np.ndarray) and pixels.shape[2] in (1, 3):
        blocks = _blocks(pixels.shape[1::-1], size)
        if pixels.shape[1::-1] != size and (blocks == (1, 1) or _opencv()):
            return _resize_frame(pixels, blocks, size)
        if blocks == (1, 1) and not is_bgr_view(pixels):
            return pixels.copy()
    image = flatten(to_image(pixels) if isinstance(pixels, np.ndarray) else pixels)
    across, down = blocks = _blocks(image.size, size)
    samples = np.asarray(image if blocks == (1, 1) else image.reduce(blocks))
    return _bicubic(np.atleast_3d(samples), (image.width / across, image.height / down), size)


def _blocks(source: Size, size: Size) -> Size:
    """How many pixels may be averaged along each axis."""
    across, down = (max(have // (COARSE_MARGIN * want), 1) for have, want in zip(source, size, strict=True))
    return across, down


def _resize_frame(samples: np.ndarray, blocks: Size, size: Size) -> np.ndarray:
    """`resize` for a grey or RGB array, without the cost of making a Pillow image of it."""
    order = -1 if is_bgr_view(samples) else 1
    across, down = (2 ** int(math.log2(block)) for block in blocks)
    height, width = samples.shape[:2]
    small = _halved(samples[..., ::order], across, down) if across * down > 1 else samples[..., ::order]
    return _bicubic(small, (width / across, height / down), size, order, _excess_rounding(across, down))


def _excess_rounding(across: int, down: int) -> float:
    """How many grey levels brighter halving leaves an image than averaging each block at once.

    A mean of n integers that is rounded half up gains 1/2n, and halving does that at every step. Left in, it
    would turn a nearly white background pure white, which the network notices.
    """
    fewer, more = sorted(map(math.log2, (across, down)))
    excess = fewer / 8 + (more - fewer) / 4 - 1 / (2 * across * down)
    return min(max(excess, 0), 0.45)  # under a half, so that a flat colour keeps its value


@cache
def _opencv() -> Any:
    try:
        import cv2
    except Exception:  # built for another NumPy, it raises more than ImportError
        return None
    return cv2


def _halved(samples: np.ndarray, across: int, down: int) -> np.ndarray:
    """Average blocks whose sides are powers of two. That is what OpenCV does far faster than Pillow."""
    cv2, (height, width, channels) = _opencv(), samples.shape
    small = np.empty((height // down, width // across, channels), np.uint8)
    step = max(STRIP_PIXELS // (width // min(across, 2) * max(down // 2, 1)), 1)
    for top in range(0, len(small), step):
        rows = small[top : top + step]
        strip = samples[top * down : (top + len(rows)) * down, : rows.shape[1] * across]
        goal = rows.shape[1::-1]
        # At exactly a half, the bilinear filter gives the mean of each pair.
        while (half := (max(strip.shape[1] // 2, goal[0]), max(len(strip) // 2, goal[1]))) != goal:
            strip = cv2.resize(strip, half)
        cv2.resize(strip, goal, rows)
    return small


def _bicubic(
    samples: np.ndarray, extent: tuple[float, float], size: Size, order: int = 1, offset: float = 0
) -> np.ndarray:
    """Resize `samples` (H, W, C), in which the image spans `extent` pixels, give or take part of one.

    An `order` of -1 reverses the channels, and `offset` is taken from every value.
    """
    if extent == size:
        return samples
    height, width, channels = samples.shape
    values = samples.reshape(height, -1)
    rows, weights = _bands(height, extent[1], size[1])
    column_bands = _column_bands(width, extent[0], size[0], channels, order)
    pieces = []
    for start in range(0, len(rows), TILE_BANDS):
        tile = slice(start, start + TILE_BANDS)
        filtered = _filter_across(_filter_down(values, rows[tile], weights[tile]), column_bands)
        filtered += 0.5 - offset
        pieces.append(filtered.clip(0, 255, out=filtered).astype(np.uint8))
    whole = np.concatenate(pieces).reshape(len(rows) * BAND, -1, channels)
    return np.ascontiguousarray(whole[: size[1], : size[0]])


def _filter_down(values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Resize the height of `values` (H, W × C), by some of `_bands`."""
    result = np.empty((len(rows), BAND, values.shape[1]), np.float32)
    for start in range(0, values.shape[1], TILE_VALUES):
        tile = slice(start, start + TILE_VALUES)
        np.matmul(weights, values[rows, tile].astype(np.float32), out=result[..., tile])
    return result.reshape(-1, values.shape[1])


def _filter_across(values: np.ndarray, bands: list[tuple[slice, np.ndarray]]) -> np.ndarray:
    """Resize the width of `values` (H, W × C), by `_column_bands`."""
    result = np.empty((len(values), len(bands), bands[0][1].shape[1]), np.float32)
    for index, (columns, matrix) in enumerate(bands):
        np.matmul(values[:, columns], matrix, out=result[:, index])
    return result


@lru_cache(maxsize=64)
def _bands(length: int, extent: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The filter's matrix, which is zero but for a diagonal band, as B small dense ones.

    Returns the K rows that each one reads, (B, K), and its weights, (B, BAND, K).
    """
    scale = extent / count
    stretch = max(scale, 1)  # a filter that downscales is as much wider
    outputs = np.arange(math.ceil(count / BAND) * BAND).clip(max=count - 1)
    centres = (outputs.reshape(-1, BAND, 1) + 0.5) * scale - 0.5
    span = min(math.ceil((BAND - 1) * scale + 4 * stretch), length)
    first = np.ceil(centres[:, 0] - 2 * stretch).astype(int).clip(0, length - span)
    rows = first + np.arange(span)
    x = np.abs(rows[:, None] - centres) / stretch
    cubic = np.where(x < 1, (1.5 * x - 2.5) * x**2 + 1, -0.5 * (x - 1) * (x - 2) ** 2) * (x < 2)  # a = -0.5
    return rows, (cubic / cubic.sum(axis=2, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=16)
def _column_bands(
    length: int, extent: float, count: int, channels: int, order: int
) -> list[tuple[slice, np.ndarray]]:
    """`_bands` for rows of interleaved channels: the values that each one reads, and its matrix."""
    columns, weights = _bands(length, extent, count)
    matrices = np.kron(weights.swapaxes(1, 2), np.eye(channels, dtype=np.float32)[::order])
    spans = [slice(read[0] * channels, (read[-1] + 1) * channels) for read in columns.tolist()]
    return list(zip(spans, matrices, strict=True))

"""Shrinking each side of an image to a limit."""

import math

import numpy as np
from PIL import Image

from edgefsl._util.parallel import cores_are_idle, map_at_once
from edgefsl.images.arrays import to_image
from edgefsl.images.colour import flatten
from edgefsl.images.decoding import COARSE_MARGIN

BICUBIC = Image.Resampling.BICUBIC
STRIP_ROWS = 120
LARGE_FRAME = 4_000_000  # pixels; a whole copy of more takes longer than strips, even on one core


def shrunk(image: Image.Image, side: int | None) -> Image.Image:
    if side is None:
        return image
    return image.resize(
        (min(image.width, side), min(image.height, side)), BICUBIC, reducing_gap=COARSE_MARGIN
    )


def shrunk_frame(samples: np.ndarray, side: int | None) -> Image.Image:
    """The very pixels that `shrunk` gives for uint8 `samples` (H, W, C), with the help of any idle cores."""
    height, width = samples.shape[:2]
    if side and (cores_are_idle() or width * height > LARGE_FRAME) and _narrows_first(width, height, side):
        return _shrunk_in_strips(samples, side)
    return shrunk(flatten(to_image(samples)), side)


def _block(length: int, side: int) -> int:
    """How many pixels Pillow averages along one axis, before it resamples."""
    return max(length // (COARSE_MARGIN * side), 1)


def _narrows_first(width: int, height: int, side: int) -> bool:
    """Whether Pillow shrinks the width and then the height. Pillow 13 turns that round for tall ones."""
    columns, rows = (math.ceil(length / _block(length, side)) for length in (width, height))
    return 0 < rows - side <= 2 * (columns - side)


def _shrunk_in_strips(samples: np.ndarray, side: int) -> Image.Image:
    """Pillow's own steps. All but the last treat each row of blocks alone, so strips can share them out."""
    height, width = samples.shape[:2]
    across, down = _block(width, side), _block(height, side)
    step = math.ceil(STRIP_ROWS / down) * down

    def narrowed(top: int) -> Image.Image:
        strip = flatten(to_image(samples[top : top + step])).reduce((across, down))
        return strip.resize((side, strip.height), BICUBIC, (0, 0, width / across, strip.height))

    tops = range(0, height, step)
    strips = map_at_once(narrowed, tops) if cores_are_idle() else list(map(narrowed, tops))
    narrow = Image.new(strips[0].mode, (side, math.ceil(height / down)))
    for top, strip in zip(tops, strips, strict=True):
        narrow.paste(strip, (0, top // down))
    return narrow.resize((side, side), BICUBIC, (0, 0, side, height / down))

"""Copies of an image as another camera, codec or placement might give it. Pixels are (H, W, 3) uint8."""

import io
import math

import numpy as np
from PIL import Image, ImageFilter

from edgefsl.images.resize import Size, resize

MAX_SHIFT = 8  # pixels: half a patch, so that the copies cover every way in which patches can cut a part
MAX_BLUR = 1.0  # pixels
MAX_NOISE = 2.0  # grey levels
GAINS = (0.85, 1.15)
JPEG_QUALITIES = (20, 60)


def degraded(
    pixels: np.ndarray, source_size: Size, seed: int, backdrop: np.ndarray | None = None
) -> np.ndarray:
    """A little shifted, softer, brighter or darker, compressed and noisy. The same for the same seed.

    An image that was enlarged from `source_size` is degraded at that size, as its camera would do it.
    What the shift uncovers is taken from `backdrop`, the empty scene, or else repeats the image's edge.
    """
    random = np.random.default_rng(seed)
    height, width = pixels.shape[:2]
    down, across = random.integers(-MAX_SHIFT, MAX_SHIFT + 1, 2)
    rows, columns = np.arange(height) + down, np.arange(width) + across
    shifted = pixels.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    if backdrop is not None:
        uncovered = ((rows < 0) | (rows >= height))[:, None] | (columns < 0) | (columns >= width)
        shifted = np.where(uncovered[..., None], backdrop, shifted)
    image = Image.fromarray(resize(shifted, (min(width, source_size[0]), min(height, source_size[1]))))
    image = image.filter(ImageFilter.BoxBlur(random.uniform(0, MAX_BLUR)))
    gain = random.uniform(*GAINS)
    image = image.point(lambda value: min(round(value * gain), 255))
    image.save(stream := io.BytesIO(), "JPEG", quality=int(random.integers(*JPEG_QUALITIES)))
    # Noise comes last, since such strong compression would remove it.
    noise = random.standard_normal((image.height, image.width, 1), np.float32) * random.uniform(0, MAX_NOISE)
    noisy = np.rint(np.asarray(Image.open(stream)) + noise).clip(0, 255).astype(np.uint8)
    return resize(noisy, (width, height))


def turned(pixels: np.ndarray, degrees: float) -> np.ndarray:
    """Rotated about the centre. The corners are filled by extending the edges."""
    height, width = pixels.shape[:2]
    down, across = (math.ceil((math.hypot(height, width) - side) / 2) + 2 for side in (height, width))
    padded = Image.fromarray(np.pad(pixels, ((down, down), (across, across), (0, 0)), "edge"))
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    left = (padded.width - cos * width + sin * height) / 2
    top = (padded.height - sin * width - cos * height) / 2
    matrix = (cos, -sin, left, sin, cos, top)
    return np.asarray(
        padded.transform((width, height), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    )

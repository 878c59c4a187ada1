"""Resizing 8-bit images."""

import numpy as np
from PIL import Image

from edgefsl.images.arrays import to_image
from edgefsl.images.colour import flatten

Size = tuple[int, int]  # width, height

# Reduced JPEG decoding and block averaging are quick but crude. Stopping them at twice the wanted size
# keeps the features' cosine to those of a plain resize above 0.99; at the size itself it falls to 0.97.
COARSE_MARGIN = 2


def resize(pixels: Image.Image | np.ndarray, size: Size) -> Image.Image:
    """A Pillow image or uint8 samples (H, W, C) at `size`, without transparency."""
    image = flatten(to_image(pixels) if isinstance(pixels, np.ndarray) else pixels)
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=COARSE_MARGIN)

"""Altered copies of an empty frame, from which the finder learns. Pixels are (H, W, 3) uint8."""

import io
from itertools import product

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

MAX_SHIFT = 6  # pixels
MAX_BLUR = 0.7  # pixels
MAX_NOISE = 3  # grey levels
MAX_TINT = 0.04  # of each channel
SHADOW_DEPTHS, SHADOW_SHARPNESS = (0.2, 0.5), (2, 8)
JPEG_QUALITIES = (60, 95)
PROBE_PLACES = list(product((1 / 6, 3 / 6, 5 / 6), (1 / 4, 3 / 4)))  # (x, y) as shares of the frame
PROBE_RADIUS, PROBE_SHAPES = 19, 12  # a probe is a tenth as wide as the finder's usual input


def varied(pixels: np.ndarray, gain: float, seed: int) -> np.ndarray:
    """Shaken, lit by `gain`, noisy, softer and compressed. Odd seeds add shadows."""
    random = np.random.default_rng(seed)
    height, width = pixels.shape[:2]
    down, across = random.integers(-MAX_SHIFT, MAX_SHIFT + 1, 2)
    shifted = pixels.take(np.arange(height) + down, 0, mode="clip").take(
        np.arange(width) + across, 1, mode="clip"
    )
    light = gain * (1 + random.uniform(-MAX_TINT, MAX_TINT, 3))
    if seed % 2:
        waves = Image.fromarray(random.standard_normal((3, 4), np.float32))
        shade = np.asarray(waves.resize((width, height), Image.Resampling.BICUBIC))[..., None]
        shade = (shade * random.uniform(*SHADOW_SHARPNESS)).clip(0, 1)
        light = light * (1 - random.uniform(*SHADOW_DEPTHS) * shade)
    noise = random.normal(0, random.uniform(0, MAX_NOISE), (height, width, 1))
    image = Image.fromarray((shifted * light + noise).clip(0, 255).astype(np.uint8))
    image = image.filter(ImageFilter.BoxBlur(random.uniform(0, MAX_BLUR)))
    image.save(stream := io.BytesIO(), "JPEG", quality=int(random.integers(*JPEG_QUALITIES)))
    return np.asarray(Image.open(stream))


def with_probes(pixels: np.ndarray, seed: int) -> np.ndarray:
    """With a small made-up object, a pile of random polygons, at each of PROBE_PLACES."""
    random, image = np.random.default_rng(seed), Image.fromarray(pixels)
    draw = ImageDraw.Draw(image)
    for place, radius in product(PROBE_PLACES, np.geomspace(PROBE_RADIUS, 3, PROBE_SHAPES)):
        x, y = np.multiply(place, image.size) + random.uniform(-1, 1, 2) * (PROBE_RADIUS - radius)
        colour = (random.uniform(30, 225) + random.normal(0, 25, 3)).clip(0, 255).astype(int)
        draw.regular_polygon(
            (x, y, radius), int(random.integers(3, 9)), random.uniform(0, 360), tuple(colour)
        )
    return np.asarray(image)

"""More examples from the same images: random crops, mirror images and changes of brightness."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageEnhance

from edgefsl.images import NetworkInput

MAX_VIEWS = 100
MIN_CROP = 0.7  # of each side
BRIGHTNESS = (0.8, 1.2)


def altered(ready: NetworkInput, view: int, grey: bool) -> NetworkInput:
    """The `view`-th altered copy of an example's input, the same on every run."""
    random = np.random.default_rng([int(ready.content.id, 16), view])
    image = Image.fromarray((ready.in_grey() if grey else ready).pixels)
    size = random.uniform(MIN_CROP, 1) * np.array(image.size)
    corner = random.uniform(0, image.size - size)
    image = image.resize(image.size, Image.Resampling.BICUBIC, (*corner, *(corner + size)))
    if random.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    image = ImageEnhance.Brightness(image).enhance(random.uniform(*BRIGHTNESS))
    return replace(ready, pixels=np.asarray(image))

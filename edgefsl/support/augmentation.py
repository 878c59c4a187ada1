"""More examples from the same images: random crops, mirror images and changes of brightness."""

import numpy as np
from PIL import Image, ImageEnhance

from edgefsl.encoder import Encoder
from edgefsl.images import DecodedImage, Levels
from edgefsl.support.example import Example
from edgefsl.support.support_set import SupportSet

MAX_VIEWS = 100
SMALLEST_CROP = 0.7  # of each side
BRIGHTNESS = (0.8, 1.2)


def augmented(support: SupportSet, encoder: Encoder, views: int) -> tuple[np.ndarray, np.ndarray]:
    """Features and targets of the examples, followed by those of `views` altered copies of each."""
    features = [support.features]
    for number in range(views):
        images = [_view(example, number, support.levels) for example in support.examples]
        features.append(encoder.encode(images).features)
    return np.concatenate(features), np.tile(support.targets, 1 + views)


def _view(example: Example, number: int, levels: Levels | None) -> DecodedImage:
    random = np.random.default_rng([int(example.id, 16), number])  # the same on every run
    image = example.decoded().image(levels)
    size = np.ceil(random.uniform(SMALLEST_CROP, 1) * np.array(image.size)).astype(int)
    corner = random.integers(0, image.size - size + 1)
    image = image.crop((*corner, *(corner + size)))
    if random.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    image = ImageEnhance.Brightness(image).enhance(random.uniform(*BRIGHTNESS))
    return DecodedImage(np.atleast_3d(np.asarray(image)), example.aspect)

"""The features of altered copies of the examples: grey ones, and random crops, flips and brightnesses."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from PIL import Image, ImageEnhance

from edgefsl.encoder import Encoder
from edgefsl.images import NetworkInput
from edgefsl.solvers.features import Features
from edgefsl.support.support_set import SupportSet

MIN_CROP = 0.7  # of each side
BRIGHTNESS = (0.8, 1.2)


@dataclass
class Copies:
    """Embeds copies of examples. It keeps the grey ones from one support set to the next."""

    encoder: Encoder
    progress: bool
    _grey: dict[bytes, Features] = field(default_factory=dict)  # by the features in colour

    def views(self, support: SupportSet, grey: bool, augment: int) -> list[Features]:
        """The features of the examples and then of `augment` random copies of each, all in grey if asked."""
        encode = partial(self.encoder.encode, support.examples, support.example_framing)
        altered = [encode(alter=partial(_altered, view, grey)).features for view in range(augment)]
        return [self._in_grey(support) if grey else support.features, *altered]

    def _in_grey(self, support: SupportSet) -> Features:
        keys, known = [row.tobytes() for row in support.features.pooled], self._grey
        lacking = {key: one for key, one in zip(keys, support.examples, strict=True) if key not in known}
        copies = self.encoder.encode(
            [*lacking.values()], support.example_framing, alter=NetworkInput.in_grey, progress=self.progress
        )
        known = known | {key: copies.features[row : row + 1] for row, key in enumerate(lacking)}
        self._grey = {key: known[key] for key in keys}
        return Features.concatenate([known[key] for key in keys])


def _altered(view: int, grey: bool, ready: NetworkInput) -> NetworkInput:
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

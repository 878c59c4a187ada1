"""The features of altered copies of the examples: grey ones, and random crops, flips and brightnesses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image, ImageEnhance

from edgefsl.encoder import Encoder, Inputs
from edgefsl.images import read_each
from edgefsl.inference.example_crops import ExampleCutter
from edgefsl.locating.crop import in_grey
from edgefsl.solvers.features import Features, thumbnails_of
from edgefsl.support.example import Embedding, Example, embedding_of, rows_of

MIN_CROP = 0.7  # of each side
BRIGHTNESS = (0.8, 1.2)

Alter = Callable[[Example, np.ndarray], np.ndarray]

# Kept for as long as the example's own embedding is, so that an edit does not embed every copy again.
_grey_features: WeakKeyDictionary[Embedding, Features] = WeakKeyDictionary()


@dataclass(frozen=True)
class Copies:
    """Embeds copies of some examples, with a row for each of their crops."""

    examples: Sequence[Example]
    cutter: ExampleCutter
    encoder: Encoder

    @property
    def has_grey(self) -> bool:
        """Whether grey copies have been needed before."""
        return any(embedding_of(example) in _grey_features for example in self.examples)

    def in_grey(self) -> Features:
        lacking = [example for example in self.examples if embedding_of(example) not in _grey_features]
        for example, features in zip(
            lacking, self._embed(lacking, lambda _, pixels: in_grey(pixels)), strict=True
        ):
            _grey_features[embedding_of(example)] = features
        return Features.concatenate([_grey_features[embedding_of(example)] for example in self.examples])

    def augmented(self, view: int, grey: bool) -> Features:
        """The `view`-th random copy of each, which is the same on every run."""
        return Features.concatenate(self._embed(self.examples, partial(_augmented, view, grey)))

    def _embed(self, examples: Sequence[Example], alter: Alter) -> list[Features]:
        preprocessing = self.encoder.bundle.manifest.preprocessing

        def read(example: Example) -> Inputs[np.ndarray]:
            crops = self.cutter.crops(rows_of([example]))
            pixels = [alter(example, crop.network_pixels(preprocessing)) for crop in crops]
            return pixels, thumbnails_of(np.stack(pixels))

        with read_each(examples, read) as results:
            pooled, thumbnails, _ = self.encoder.run(results)
        return list(
            map(Features, np.split(pooled, np.cumsum([*map(len, thumbnails)], dtype=int)), thumbnails)
        )


def _augmented(view: int, grey: bool, example: Example, pixels: np.ndarray) -> np.ndarray:
    random = np.random.default_rng([int(example.id, 16), view])
    image = Image.fromarray(in_grey(pixels) if grey else pixels)
    size = random.uniform(MIN_CROP, 1) * np.array(image.size)
    corner = random.uniform(0, image.size - size)
    image = image.resize(image.size, Image.Resampling.BICUBIC, (*corner, *(corner + size)))
    if random.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return np.asarray(ImageEnhance.Brightness(image).enhance(random.uniform(*BRIGHTNESS)))

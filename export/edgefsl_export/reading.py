"""Reading a set of images as the runtime reads examples."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import numpy as np

from edgefsl.bundle import Preprocessing
from edgefsl.errors import ImageError
from edgefsl.images import DecodedImage, Levels, Reader, kept_side
from edgefsl.images.datasets import Classes

Result = TypeVar("Result")


def thinned(classes: Classes, total: int, least: int) -> Classes:
    """About `total` images at most, spread evenly over each class, with no class cut below `least`."""
    most = max(least, total // len(classes))
    return {
        label: [paths[index] for index in np.linspace(0, len(paths) - 1, min(most, len(paths)), dtype=int)]
        for label, paths in classes.items()
    }


def read_each(
    paths: Sequence[Path], side: int, convert: Callable[[DecodedImage, Levels | None], Result]
) -> list[Result]:
    """`convert` of each image, shrunk to `side`. The first unreadable one raises ImageError."""
    results = {}
    with closing(Reader(convert, side, progress="Reading images").read(paths, stretch=True)) as read:
        for index, result in read:
            if isinstance(result, ImageError):
                raise result
            results[index] = result
    return [results[index] for index in range(len(paths))]


def read_pixels(paths: Sequence[Path], preprocessing: Preprocessing) -> np.ndarray:
    """The network's input, (N, size, size, 3) uint8."""
    side = kept_side(preprocessing)
    return np.stack(read_each(paths, side, lambda image, levels: image.pixels(preprocessing, levels)))

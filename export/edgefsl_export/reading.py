"""Reading a set of pictures as the runtime reads examples."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

import numpy as np

from edgefsl.bundle import Preprocessing
from edgefsl.datasets import Classes
from edgefsl.errors import ImageError
from edgefsl.images import Levels, Picture, Reader, kept_side

Result = TypeVar("Result")


def thinned(classes: Classes, total: int, least: int) -> Classes:
    """About `total` pictures at most, spread evenly over each class, with no class cut below `least`."""
    most = max(least, total // len(classes))
    return {
        label: [paths[index] for index in np.linspace(0, len(paths) - 1, min(most, len(paths)), dtype=int)]
        for label, paths in classes.items()
    }


def read_each(
    paths: Sequence[Path], side: int, convert: Callable[[Picture, Levels | None], Result]
) -> list[Result]:
    """`convert` of each picture, shrunk to `side`. The first unreadable one raises ImageError."""
    results = {}
    with closing(Reader(convert, side, progress="Reading pictures").read(paths, stretch=True)) as read:
        for index, result in read:
            if isinstance(result, ImageError):
                raise result
            results[index] = result
    return [results[index] for index in range(len(paths))]


def read_pixels(paths: Sequence[Path], preprocessing: Preprocessing) -> np.ndarray:
    """The network's input, (N, size, size, 3) uint8."""
    side = kept_side(preprocessing)
    return np.stack(read_each(paths, side, lambda picture, levels: picture.pixels(preprocessing, levels)))

"""Reading a set of images as the runtime reads examples."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from edgefsl.bundle import Preprocessing
from edgefsl.errors import ImageError
from edgefsl.images import DecodedImage, Framing, kept_side, read_each, shared_window
from edgefsl.images.datasets import Classes
from edgefsl.images.intensity import IntensityWindow

Result = TypeVar("Result")


def thinned(classes: Classes, total: int, least: int) -> Classes:
    """About `total` images at most, spread evenly over each class, with no class cut below `least`."""
    limit = max(least, total // len(classes))
    return {
        label: [paths[index] for index in np.linspace(0, len(paths) - 1, min(limit, len(paths)), dtype=int)]
        for label, paths in classes.items()
    }


def read_all(
    paths: Sequence[Path], side: int, convert: Callable[[DecodedImage, IntensityWindow | None], Result]
) -> list[Result]:
    """`convert` of each image, which will be downscaled to `side`. An unreadable one raises ImageError."""
    framing = Framing(window=shared_window(paths, Framing()))

    def read(path: Path) -> Result:
        return convert(framing.read(path, side), framing.window)

    converted = []
    with read_each(paths, read, progress="Reading images") as results:
        for result in results:
            if isinstance(result, ImageError):
                raise result
            converted.append(result)
    return converted


def read_pixels(paths: Sequence[Path], preprocessing: Preprocessing) -> np.ndarray:
    """The network's input, (N, size, size, 3) uint8."""
    side = kept_side(preprocessing)
    return np.stack(read_all(paths, side, lambda image, window: image.network_pixels(preprocessing, window)))

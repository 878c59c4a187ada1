"""Crop: a part of a decoded image. Both graphs take their pixels from one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgefsl.bundle import Preprocessing
from edgefsl.images import DecodedImage, Region, kept_side
from edgefsl.images.arrays import to_image
from edgefsl.images.decoded import fit_to_network
from edgefsl.images.intensity import IntensityWindow
from edgefsl.images.resize import Size

IGNORED_GREY = 128
FILTER_REACH = 2  # pixels that the bicubic filter spreads an ignored area by


@dataclass(frozen=True, eq=False)
class Crop:
    """A region of an image, which is resized only when its pixels are asked for."""

    image: DecodedImage  # the whole source
    region: Region
    window: IntensityWindow | None = None  # maps a high bit depth to 8 bits
    grey: bool = False  # drop the colour, because the examples have none
    ignored: tuple[Region, ...] = ()  # areas of the source that are painted over
    name: str | None = None  # of a fixed region
    mask: np.ndarray | None = None  # (h, w) bool, at any scale: where in `region` a found object lies
    cut_off: bool = False  # a found object reaches the edge of the searched area

    @classmethod
    def whole(cls, image: DecodedImage) -> "Crop":
        return cls(image, Region(0, 0, *image.size))

    @property
    def size(self) -> Size:
        return self.region.width, self.region.height

    @cached_property
    def decoded(self) -> DecodedImage:
        """The region's own pixels, as the decoder gave them."""
        return self.image if self.size == self.image.size else self.image.cropped(self.region)

    def at(self, region: Region) -> "Crop":
        """Another region of the same image."""
        return replace(self, region=region, mask=None)

    def pixels(self, size: Size) -> np.ndarray:
        """The region at `size`, as (H, W, 3) uint8."""
        samples = self.decoded.samples(size, self.window)
        if samples.shape[2] == 1 or self.grey:
            samples = in_grey(samples)
        for area in self.ignored:
            corner, scale = np.subtract(area[:2], self.region[:2]), np.divide(size, self.size)
            left, top = np.floor(corner * scale - FILTER_REACH).clip(0).astype(int)
            right, bottom = np.ceil((corner + area[2:]) * scale + FILTER_REACH).clip(0).astype(int)
            samples = np.require(samples, requirements="W")
            samples[top:bottom, left:right] = IGNORED_GREY
        return samples

    def network_pixels(self, preprocessing: Preprocessing) -> np.ndarray:
        """The pooled graph's input, (size, size, 3) uint8."""
        pixels = self.pixels(self.decoded.limited_size(kept_side(preprocessing)))
        return fit_to_network(pixels, self.size, preprocessing)


def in_grey(pixels: np.ndarray) -> np.ndarray:
    """Grey or RGB samples, as three equal channels."""
    return np.asarray(to_image(pixels).convert("L").convert("RGB"))

"""Scene: one decoded image, and the crops in it that get an answer."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edgefsl.bundle import Preprocessing
from edgefsl.images import DecodedImage, NamedImage
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.resize import Size
from edgefsl.locating.crop import Crop
from edgefsl.locating.image_check import Appearance, Flaw, ImageCheck
from edgefsl.solvers.features import thumbnails_of
from edgefsl.support.example import CropInfo


class NetworkInput(NamedTuple):
    """One crop, ready for the pooled graph."""

    pixels: np.ndarray  # (size, size, 3) uint8
    thumbnail: np.ndarray  # (16, 16, 3) uint8
    info: CropInfo

    @classmethod
    def of(cls, crop: Crop, preprocessing: Preprocessing) -> "NetworkInput":
        pixels = crop.network_pixels(preprocessing)
        [thumbnail] = thumbnails_of(pixels[None])
        return cls(
            pixels, thumbnail, CropInfo(crop.region, crop.name, Appearance.of(pixels, thumbnail, crop))
        )


@dataclass(frozen=True, eq=False)
class Scene(NamedImage):
    """An image, with where to look in it. It can be passed wherever an image can."""

    area: Crop = field(repr=False)  # all that is watched
    crops: tuple[Crop, ...]
    preprocessing: Preprocessing = field(repr=False)
    check: ImageCheck | None = field(default=None, repr=False)
    key: str = ""  # of the classifier that located it
    is_one_object: bool = False  # picked out of its image, so that it says nothing about the count

    @property
    def size(self) -> Size:
        return self.area.image.size

    @cached_property
    def area_input(self) -> NetworkInput:
        return NetworkInput.of(self.area, self.preprocessing)

    @cached_property
    def flaw(self) -> Flaw | None:
        return self.check.flaw(self.area_input.info.appearance) if self.check else None

    @property
    def fault(self) -> str | None:
        """Why the image can't be trusted, such as a covered lens."""
        return self.flaw.reason if self.flaw else None

    def inputs(self) -> list[NetworkInput]:
        """One for each crop."""
        return [
            self.area_input if crop is self.area else NetworkInput.of(crop, self.preprocessing)
            for crop in self.crops
        ]

    def only(self, crop: Crop) -> "Scene":
        """The scene of just one of the crops."""
        return replace(self, crops=(crop,), is_one_object=True)

    def decoded(self, wanted: Size | None = None, max_pixels: int = MAX_PIXELS) -> DecodedImage:
        return self.content.decoded(wanted, max_pixels)

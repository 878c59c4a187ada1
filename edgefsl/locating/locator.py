"""Locator: where to look in an image. That is the whole of it, fixed regions, or the objects found in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgefsl.images import DecodedImage, Framing, Region
from edgefsl.images.arrays import size_of
from edgefsl.images.framing import same_shape
from edgefsl.images.resize import Size
from edgefsl.locating.crop import Crop
from edgefsl.locating.regions import SEPARATOR, Grid, cells

Find = Callable[[Crop], Sequence[Crop]]

MIN_OVERLAP = 0.5  # intersection over union, for two regions to be the same object


@dataclass(frozen=True, eq=False)
class Locator:
    """Cuts images into crops. It works from any thread. An image that can't be cut is a ValueError."""

    framing: Framing
    regions: Sequence[tuple[str, Region]] = ()
    grid: Grid | None = None
    ignored: Sequence[Region] = ()
    find: Find | None = None
    scene_size: Size | None = None  # of the empty scene, when finding
    takes_close_ups: bool = True

    @property
    def has_objects(self) -> bool:
        return bool(self.regions or self.grid or self.find)

    @property
    def needs_full_size(self) -> bool:
        """Whether crops are smaller than the image, so that it must not be reduced as it is decoded."""
        return self.has_objects or bool(self.framing.roi)

    def locate(self, image: DecodedImage) -> tuple[Crop, tuple[Crop, ...]]:
        """The area that is watched, and its crops. An image not of the scene's shape is a close-up."""
        is_close_up = bool(self.scene_size and not same_shape(image.size, self.scene_size))
        if is_close_up and self.scene_size and not self.takes_close_ups:
            sizes = *image.size, *self.scene_size
            raise ValueError(
                "it is {}×{}, but the empty scene is {}×{}: use images of that shape".format(*sizes)
            )
        area = self.area(image, is_close_up)
        return area, self.crops(area) if self.has_objects and not is_close_up else (area,)

    def crops(self, area: Crop) -> tuple[Crop, ...]:
        """The objects that are found in `area`, or else the fixed regions."""
        if self.find:
            return tuple(self.find(area))
        regions = [(name, self.framing.scaled(region, area.image.size)) for name, region in self.regions]
        parts = (
            cell for name, region in regions or [("", area.region)] for cell in cells(name, region, self.grid)
        )
        seen = [(name, region) for name, region in parts if not any(map(region.is_within, area.ignored))]
        if not seen:
            raise ValueError("every region of it is ignored")
        return tuple(replace(area.at(region), name=name) for name, region in seen)

    def area(self, image: DecodedImage, close_up: bool = False) -> Crop:
        """The region of interest, or all of a close-up, in the examples' intensity window and colour."""
        framing = self.framing
        ignored = () if close_up else tuple(framing.scaled(region, image.size) for region in self.ignored)
        crop = Crop.whole(_levelled(image, ignored) if ignored and image.is_high_bit_depth else image)
        if framing.roi and not (close_up or image.region):
            crop = crop.at(framing.scaled(framing.roi, image.size))
        window = framing.window_for(crop.decoded if image.is_high_bit_depth else image)
        grey = bool(framing.form and framing.form.all_grey)
        return replace(crop, window=window, grey=grey, ignored=ignored)

    def bank_of(self, name: str | None) -> str:
        """The named region that a crop belongs to, which inspects it. Unnamed ones share the bank ""."""
        return name.partition(SEPARATOR)[0] if name and self.regions else ""


def crop_at(region: Region, area: Crop, crops: Sequence[Crop]) -> Crop:
    """The one of `crops` that shows the object at `region`, or else just that region."""
    best = max(crops, key=lambda crop: crop.region.overlap(region), default=None)
    return best if best and best.region.overlap(region) > MIN_OVERLAP else area.at(region)


def _levelled(image: DecodedImage, ignored: Sequence[Region]) -> DecodedImage:
    """A high-bit-depth image with its median in the ignored areas, so that they don't sway the window."""
    samples = np.array(image.pixels)
    held = size_of(samples)
    for region in ignored:
        left, top, right, bottom = region.scaled(image.size, held).box_within(held)
        samples[top:bottom, left:right] = image.statistics.median
    return DecodedImage(samples, image.size, image.region)

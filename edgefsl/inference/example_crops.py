"""Cutting stored examples into crops, as their support set says."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from edgefsl.images import DecodedImage
from edgefsl.images.sources import errors_named
from edgefsl.inference.scene import Scene
from edgefsl.locating.crop import Crop
from edgefsl.locating.locator import Find, Locator, crop_at
from edgefsl.support.example import Example, Row
from edgefsl.support.support_set import SupportSet


class ExampleCutter:
    """Locates the crops of a support set's examples. It works from any thread.

    Examples are always decoded in full, so that their features never depend on what else was asked for.
    """

    def __init__(self, support: SupportSet, find: Find | None = None) -> None:
        self.support, settings = support, support.settings
        self.locator = Locator(
            support.example_framing,
            settings.regions,
            settings.grid,
            settings.ignore,
            find,
            support.empty_frames[0].size if find else None,
        )

    def area(self, example: Example, image: DecodedImage | None = None) -> Crop:
        """Raises ImageError."""
        with errors_named(example.name):
            image, size = image or example.decoded(), self.support.model.preprocessing.size
            if example.reduced:
                example.reduced.check(image, self.support.settings, size)
            return self.locator.area(image, self.support.is_close_up(example))

    def scene(self, example: Example, image: DecodedImage | None = None) -> Scene:
        """The example's crops. There are none if the finder sees no object. Raises ImageError."""
        support, area = self.support, self.area(example, image)
        with errors_named(example.name):
            is_cut = support.is_searched(example) or support.settings.has_regions
            crops = self.locator.crops(area) if is_cut else (area,)
        if example.region:
            crops = (crop_at(example.region, area, crops if is_cut else ()),)
        return Scene(example.name, example, area, crops, support.model.preprocessing)

    def areas(self, examples: Sequence[Example]) -> Sequence[Crop]:
        return LazyCrops([partial(self.area, example) for example in examples])

    def crops(self, rows: Sequence[Row]) -> Sequence[Crop]:
        """The crops that were embedded as these rows."""
        scene_of = lru_cache(2)(self.scene)  # neighbouring rows are often of one example

        def crop(row: Row) -> Crop:
            scene = scene_of(row.example)
            return crop_at(row.info.region, scene.area, scene.crops)

        return LazyCrops([partial(crop, row) for row in rows])


class LazyCrops(Sequence[Crop]):
    """Crops that are decoded each time they are asked for, so that any number fit in memory."""

    def __init__(self, readers: Sequence[Callable[[], Crop]]) -> None:
        self._readers = readers

    def __len__(self) -> int:
        return len(self._readers)

    def __getitem__(self, index: Any) -> Any:
        return LazyCrops(self._readers[index]) if isinstance(index, slice) else self._readers[index]()

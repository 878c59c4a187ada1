"""Reading many images: on every core, and the deep ones on one scale."""

import logging
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from edgefsl._util.parallel import map_on_threads
from edgefsl._util.progress import progress_bar
from edgefsl.errors import ImageError
from edgefsl.images.decoded import DecodedImage, read_image
from edgefsl.images.decoding import Source, name_of
from edgefsl.images.levels import Extent, Levels, levels_for_examples, sensor_levels
from edgefsl.images.region import Region

log = logging.getLogger(__name__)

Result = TypeVar("Result")


@dataclass(frozen=True)
class Reader(Generic[Result]):
    """Crops each image to `roi`, shrinks it to `side`, and keeps only what `convert` makes of it."""

    convert: Callable[[DecodedImage, Levels | None], Result]
    side: int
    roi: Region | None = None
    ahead: int = 0  # results that may wait for the caller
    progress: str | None = None  # the title of a progress bar

    def read(
        self, sources: Sequence[Source | DecodedImage], levels: Levels | None = None, *, stretch: bool = False
    ) -> Generator[tuple[int, Result | ImageError], None, None]:
        """Each source's index, with its result or its fault.

        Without `levels`, deep images come last, on a scale chosen for them all: with `stretch` as for
        examples, and otherwise by their bit depth.
        """
        extents: dict[int, Extent] = {}
        others = 0
        for index, result in self._read_some(sources, range(len(sources)), levels):
            if isinstance(result, Extent):
                extents[index] = result
            else:
                others += not isinstance(result, ImageError)
                yield index, result
        for scale, indices in _scales(extents, others, stretch):
            log.info("Reading %d images of more than 8 bits on a scale of %s", len(indices), scale)
            for index, result in self._read_some(sources, indices, scale):
                assert not isinstance(result, Extent)
                yield index, result

    def _read_some(
        self, sources: Sequence[Source | DecodedImage], indices: Sequence[int], levels: Levels | None
    ) -> Iterator[tuple[int, Result | Extent | ImageError]]:
        with closing(
            map_on_threads(partial(self._read_one, sources, levels), indices, self.ahead)
        ) as results:
            shown = progress_bar(
                results, total=len(indices), description=self.progress or "", enabled=bool(self.progress)
            )
            yield from zip(indices, shown, strict=True)

    def _read_one(
        self, sources: Sequence[Source | DecodedImage], levels: Levels | None, index: int
    ) -> Result | Extent | ImageError:
        """The result; or the extent of a deep image that has no scale yet; or what is wrong."""
        source = sources[index]
        if isinstance(source, DecodedImage):
            return self.convert(source, levels)
        try:
            image = read_image(source, self.side, self.roi, index)
        except ImageError as error:
            return ImageError(error.source, error.reason)  # a traceback would keep the decoded pixels alive
        if extent := image.extent:
            if levels is None:
                return extent
            if not levels.suit(extent):
                reason = (
                    f"its values, near {extent.median:g}, are on another scale than the examples', {levels}"
                )
                return ImageError(name_of(source, index), reason)
        return self.convert(image, levels)


def _scales(extents: dict[int, Extent], others: int, stretch: bool) -> Iterator[tuple[Levels, list[int]]]:
    """The scale for the deep images at each list of positions, given how many 8-bit `others` there are."""
    if stretch:
        if levels := levels_for_examples([*extents.values(), *[None] * others]):
            yield levels, list(extents)
        return
    # On the scale of full-range images, those of 12 bits or fewer would be black.
    full_range = {index for index, extent in extents.items() if extent.is_full_range}
    for positions in sorted(full_range), sorted(extents.keys() - full_range):
        if positions:
            yield sensor_levels([extents[index] for index in positions]), positions

"""One labelled image, and what is worked out from it."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, SupportsBytes

import xxhash

from edgefsl._util.archive import Member
from edgefsl.images import DecodedImage, NamedImage, Region, Source, read_each, read_image
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.intensity import IntensityStatistics
from edgefsl.images.resize import Size
from edgefsl.locating.image_check import Appearance
from edgefsl.solvers.features import Features
from edgefsl.support.format_1 import Reduction
from edgefsl.support.packing import Spool, pack, unpack


class CropInfo(NamedTuple):
    """What is kept of a crop once its pixels are gone."""

    region: Region
    name: str | None
    appearance: Appearance


@dataclass(frozen=True, eq=False)
class Embedding:
    """An example as the network saw it."""

    key: str  # a hash of how it was read, which tells whether this still holds
    features: Features  # a row for each crop
    crops: tuple[CropInfo, ...]
    area: Appearance  # of all that is watched
    found: int | None = None  # the objects in it, if it was searched. With none, its one crop is the area.
    exact: bool = True  # False if the appearance is from a thumbnail, which is too coarse for inspection


class Measurement(NamedTuple):
    """The range of a high-bit-depth example's values."""

    key: str  # a hash of the region that was measured
    statistics: IntensityStatistics


@dataclass(frozen=True, eq=False, kw_only=True)
class Example(NamedImage):
    """A labelled image, which is decoded only when it is needed. It can be passed wherever an image can.

    Attributes:
        label: Its class.
        name: The path that it came from, or "image N".
        id: A hash of its source's pixels, the same for any lossless copy.
        region: The one object that it teaches, if it came from `Classifier.add_object`.
    """

    label: str
    id: str
    region: Region | None = field(default=None, repr=False)
    content: SupportsBytes = field(repr=False)
    suffix: str = field(repr=False)  # how `content` is compressed
    size: Size = field(repr=False)
    is_high_bit_depth: bool = field(repr=False)
    reduced: Reduction | None = field(default=None, repr=False)
    measurement: Measurement | None = field(default=None, repr=False)
    embedding: Embedding | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, label: str, source: NamedImage, spool: Spool, region: Region | None = None
    ) -> tuple["Example", DecodedImage | None]:
        """Read an example. Also gives its pixels, if they are exactly what its stored copy decodes to."""
        image = source.decoded()
        if region:
            region.box_within(image.size)
        suffix, content, is_original = pack(source.content, image)
        example = cls(
            name=source.name,
            label=label,
            id=digest(image.digest(), region) if region else image.digest(),
            region=region,
            content=spool.keep(content),
            suffix=suffix,
            size=image.size,
            is_high_bit_depth=image.is_high_bit_depth,
        )
        return example, image if is_original else None

    def decoded(self, wanted: Size | None = None, max_pixels: int = MAX_PIXELS) -> DecodedImage:
        # Report damage as a fault of the classifier's file, and not of the original image.
        with self.content.archive.reading() if isinstance(self.content, Member) else nullcontext():
            pixels = unpack(self.suffix, bytes(self.content), self.size, wanted)
        return self.reduced.decoded(pixels, self.size) if self.reduced else DecodedImage(pixels, self.size)


class Row(NamedTuple):
    """One crop of an embedded example."""

    example: Example
    number: int  # among the example's crops

    @property
    def info(self) -> CropInfo:
        return embedding_of(self.example).crops[self.number]

    def __str__(self) -> str:
        return f"{self.info.name} of {self.example.name}" if self.info.name else self.example.name


def rows_of(examples: Iterable[Example]) -> list[Row]:
    return [Row(one, number) for one in examples for number in range(len(embedding_of(one).crops))]


def count_images(rows: Iterable[Row]) -> int:
    """The crops of one image share its light and focus, so together they count as one."""
    return len({row.example for row in rows})


def features_of(rows: Sequence[Row]) -> Features:
    """Of one row or more."""
    return Features.concatenate([embedding_of(one).features[number : number + 1] for one, number in rows])


def embedding_of(example: Example) -> Embedding:
    assert example.embedding, "only a fitted support set has features"
    return example.embedding


def digest(*values: object) -> str:
    """A hash of plain values, in 16 hexadecimal digits."""
    return xxhash.xxh3_64_hexdigest(ascii(values).encode())


def example_id(source: Source) -> str:
    """The id that `source` has as an example. Raises ImageError."""
    return read_image(source).digest()


def without_examples(paths: Sequence[Path], examples: Iterable[Example]) -> list[Path]:
    """The images that are not among `examples`. An unreadable one stays, to be reported when it is used."""
    ids = {example.id for example in examples}
    with read_each(paths, example_id) as found:
        return [path for path, key in zip(paths, found, strict=True) if key not in ids]

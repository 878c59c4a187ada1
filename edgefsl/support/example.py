"""One labelled image."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import SupportsBytes
from unicodedata import normalize

import numpy as np

from edgefsl._util.archive import Member
from edgefsl.errors import InputError
from edgefsl.images import DecodedImage, NamedImage, Region, Source, read_each, read_image
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.discover import normal_label
from edgefsl.images.framing import Appearance
from edgefsl.images.intensity import IntensityStatistics
from edgefsl.images.resize import Size
from edgefsl.solvers.features import Features
from edgefsl.support import format_1
from edgefsl.support.packing import Spool, pack, unpack


@dataclass(frozen=True, eq=False, kw_only=True)
class Example(NamedImage):
    """A labelled image, which is decoded only when it is needed. It can be passed wherever an image can.

    Attributes:
        label: Its class.
        name: The path that it came from, or "image N".
        id: A hash of its source's pixels, the same for any lossless copy.
    """

    label: str
    id: str
    content: SupportsBytes = field(repr=False)
    suffix: str = field(repr=False)  # how `content` is compressed
    size: Size = field(repr=False)
    is_high_bit_depth: bool = field(repr=False)
    reduced: format_1.Reduction | None = field(default=None, repr=False)
    # These follow from the support set's model and framing, and are None until they are worked out.
    statistics: IntensityStatistics | None = field(default=None, repr=False)
    appearance: Appearance | None = field(default=None, repr=False)
    features: Features | None = field(default=None, repr=False)  # one row

    @classmethod
    def of(cls, label: str, source: NamedImage, image: DecodedImage, spool: Spool) -> "Example":
        """From `image`, which is `source` decoded in full."""
        suffix, content = pack(source.content, image)
        return cls(
            name=source.name,
            label=label,
            id=image.digest(),
            content=spool.keep(content),
            suffix=suffix,
            size=image.size,
            is_high_bit_depth=image.is_high_bit_depth,
        )

    def decoded(self, wanted: Size | None = None, max_pixels: int = MAX_PIXELS) -> DecodedImage:
        # Report damage as a fault of the classifier's file, and not of the original image.
        with self.content.archive.reading() if isinstance(self.content, Member) else nullcontext():
            pixels = unpack(self.suffix, bytes(self.content), self.size, wanted)
        if self.reduced:
            return DecodedImage(format_1.straight_alpha(np.asarray(pixels)), self.size, self.reduced.roi)
        return DecodedImage(pixels, self.size)

    def check_detail(self, roi: Region | None, input_size: int) -> None:
        """Raise unless the stored image is enough for this region and this size of network input."""
        if not self.reduced:
            return
        if self.reduced.roi != roi:
            problem = f"cropped to the roi {self.reduced.roi}" if self.reduced.roi else "too small for a roi"
        elif (
            self.reduced.side < input_size
            and self.reduced.side in np.asarray(self.decoded().pixels).shape[:2]
        ):
            problem = f"at {self.reduced.side} px, too small for an input of {input_size} px"
        else:
            return
        raise InputError(
            f"{self.name} was stored by edgefsl 0.1, {problem}: enroll the original images again"
        )


def example_id(source: Source) -> str:
    """The id that `source` has as an example. Raises ImageError."""
    return read_image(source).digest()


def without_examples(paths: Sequence[Path], examples: Iterable[Example]) -> list[Path]:
    """The images that are not among `examples`. An unreadable one stays, to be reported when it is used."""
    ids = {example.id for example in examples}
    with read_each(paths, example_id) as found:
        return [path for path, key in zip(paths, found, strict=True) if key not in ids]


def class_for(label: str, classes: Iterable[str]) -> str:
    """The class that `label` means: the existing one that differs from it only by case, if there is one."""
    if not isinstance(label, str) or not label.strip():
        raise InputError(f"a label must be a string that is not blank, not {label!r}")
    label = normal_label(label)
    alike = [name for name in classes if _without_case(name) == _without_case(label)]
    # Single letters, as in character recognition, may well differ by case alone.
    if label in alike or not alike or len(label) == 1:
        return label
    if len(alike) > 1:
        raise InputError(f"{label} could be any of the classes {', '.join(alike)}: spell it as one of them")
    return alike[0]


def classes_for(labels: set[str], classes: Sequence[str]) -> dict[str, str]:
    """The class that each label means. Labels that come together stay apart, whatever their case."""
    others = [name for name in classes if name not in labels]
    return {label: label if label in classes else class_for(label, others) for label in labels}


def _without_case(label: str) -> str:
    return normalize("NFKC", label).casefold()

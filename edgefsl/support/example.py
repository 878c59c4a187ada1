"""One labelled image."""

import hashlib
import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from edgefsl._util.archive import array_bytes
from edgefsl._util.parallel import started_on_threads
from edgefsl.errors import ImageError, InputError
from edgefsl.images import DecodedImage, Extent, Region, Source, name_of, read_image
from edgefsl.images.discover import normal_label


@dataclass(frozen=True, eq=False)
class Example:
    label: str
    name: str  # the path that it came from, or "image N"
    id: str  # a hash of its pixels, the same for any lossless copy
    aspect: float = field(repr=False)
    extent: Extent | None = field(repr=False)
    # Packing is slow, so it waits for a save; so is unpacking, and few loaded examples are ever looked at.
    content: np.ndarray | bytes = field(repr=False)

    @classmethod
    def of(cls, label: str, name: str, image: DecodedImage) -> "Example":
        digest = hashlib.sha256(repr(image.samples.shape).encode())
        digest.update(np.ascontiguousarray(image.samples).data)
        return cls(label, name, digest.hexdigest()[:16], image.aspect, image.extent, image.samples)

    def decoded(self) -> DecodedImage:
        samples = self.content
        if isinstance(samples, bytes):
            samples = np.load(io.BytesIO(zlib.decompress(samples)), allow_pickle=False)
        return DecodedImage(np.asarray(samples), self.aspect, self.extent)

    def packed(self) -> bytes:
        if isinstance(self.content, bytes):
            return self.content
        return zlib.compress(array_bytes(self.content), level=1)


def checked_label(label: str) -> str:
    if not isinstance(label, str) or not label.strip():
        raise InputError(f"a label must be a string that is not blank, not {label!r}")
    return normal_label(label)


@contextmanager
def reading_examples(
    sources: Sequence[tuple[str, Source]], side: int, roi: Region | None
) -> Iterator[Iterator[Example]]:
    """Start to decode (label, image) pairs. Unlike a query, an unreadable example stops the job."""

    def read(index: int) -> Example:
        label, source = sources[index]
        try:
            return Example.of(label, name_of(source, index), read_image(source, side, roi, index))
        except ImageError as error:
            raise ImageError(error.source, f"{error.reason}; replace or remove this example") from error

    with started_on_threads(read, range(len(sources)), ahead=len(sources)) as examples:
        yield examples

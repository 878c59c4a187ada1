"""The two files that are kept of a result: its whole frame, and a small view under its heat map."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from edgefsl.errors import InputError
from edgefsl.images import NamedImage, read_image
from edgefsl.images.resize import Size
from edgefsl.reporting.overlays import jpeg_of, overlay
from edgefsl.station.results import Result
from edgefsl.support.packing import pack, unpack

VIEW_SUFFIX = "view.jpg"
VIEW_SIDE = 480
BLOCK_BYTES = 4096
_FILE_NAME = re.compile(r"event-([0-9a-f]{16})\.(view\.jpg|jpg|png|npy\.z)")


class NotKept(InputError):
    """The log has no image of this event."""

    def __init__(self, event_id: str) -> None:
        super().__init__(f"no image of the event {event_id} is kept")


class Encoded(NamedTuple):
    """A result's images, with none of their source's metadata."""

    suffix: str
    size: Size
    frame: bytes
    view: bytes


def encode(result: Result) -> Encoded:
    """Raises ImageError."""
    image = result.image()
    assert image
    decoded = read_image(image)
    suffix, frame, _ = pack(image.content, decoded)
    framing = result.support.example_framing
    view = overlay(NamedImage(image.name, decoded), result.prediction, framing, VIEW_SIDE)
    return Encoded(suffix, decoded.size, frame, jpeg_of(view))


def disk_bytes(*lengths: int) -> int:
    """What files of these lengths take on disk."""
    return sum(-(-length // BLOCK_BYTES) * BLOCK_BYTES for length in lengths)


class ImageFiles:
    """The images in a data folder. It touches no file that it did not name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, event: int, suffix: str) -> Path:
        return self._folder / f"event-{event:016x}.{suffix}"

    def listed(self) -> set[tuple[int, str]]:
        """The event and suffix of each file."""
        names = (_FILE_NAME.fullmatch(path.name) for path in self._folder.iterdir())
        return {(int(name[1], 16), name[2]) for name in names if name}

    def write(self, event: int, images: Encoded) -> None:
        for suffix, content in (images.suffix, images.frame), (VIEW_SUFFIX, images.view):
            with open(self.path(event, suffix), "wb", opener=private) as stream:
                stream.write(content)

    def delete(self, event: int, suffix: str) -> None:
        self.path(event, suffix).unlink(missing_ok=True)
        self.path(event, VIEW_SUFFIX).unlink(missing_ok=True)

    def frame(self, event: int, suffix: str, size: Size) -> NamedImage:
        content: Any = self.path(event, suffix).read_bytes()
        if suffix == "npy.z":
            content = unpack(suffix, content, size, None)
        return NamedImage(f"event {event:016x}", content)


def private(path: Any, flags: int) -> int:
    """An opener whose new files only their owner can read."""
    return os.open(path, flags, 0o600)

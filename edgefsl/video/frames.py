"""Frames, and the clips that they come in."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from edgefsl.images import DecodedImage, NamedImage
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.resize import Size


def utc_now() -> datetime:
    return datetime.now(timezone.utc)


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")


@dataclass(eq=False, kw_only=True)
class Frame(ABC):
    """An image from a source, with the time and place at which it was read."""

    number: int  # within its clip or live source; dropped frames count too
    position: float | None = None  # seconds into a clip
    file: Path | None = None  # the clip or image, if the source is a folder
    source: str = ""
    captured: datetime = field(default_factory=utc_now)
    clock: float = field(default_factory=time.perf_counter)
    taken_after: float = -math.inf  # a time on `clock` at which the camera had not yet taken it
    scene_number: int | None = None  # shared by consecutive frames that show the same; None if not compared

    @property
    def name(self) -> str:
        return f"frame {self.number} of {self.captured:%Y-%m-%d %H:%M:%S} UTC"

    @property
    def seconds(self) -> float:
        """A time to compare with other frames': a clip's own, or else the clock's."""
        return self.clock if self.position is None else self.position

    @property
    def nbytes(self) -> int:
        """About how much memory it holds."""
        return sum(plane.nbytes for plane in self.planes())

    def is_unchanged_since(self, earlier: "Frame") -> bool:
        """Whether it and every frame since `earlier`, dropped or not, are known to show the same."""
        return self.scene_number is not None and self.scene_number == earlier.scene_number

    @abstractmethod
    def content(self) -> np.ndarray | bytes | Path:
        """The frame as a classifier takes it, upright and at full size."""

    def image(self) -> NamedImage:
        """The whole frame, to keep or to teach."""
        return NamedImage(self.name, self.content())

    def query(self) -> NamedImage:
        """The frame, to predict. It is converted only when it is read, and only as far as is needed."""
        return _Query(self.name, self)

    def decoded(self, wanted: Size | None, max_pixels: int) -> DecodedImage:
        """As for `NamedImage`."""
        return self.image().decoded(wanted, max_pixels)

    def planes(self) -> list[np.ndarray]:
        """The channels as they were decoded, each (H, W), for comparing frames without converting them."""
        return []

    def moment(self) -> dict[str, Any]:
        """When the frame was taken, as JSON fields."""
        position = self.position and round(self.position, 3)
        return {"frame": self.number, "position": position, "captured": timestamp(self.captured)}


class _Query(NamedImage):
    content: Frame

    def decoded(self, wanted: Size | None = None, max_pixels: int = MAX_PIXELS) -> DecodedImage:
        return self.content.decoded(wanted, max_pixels)


@dataclass(eq=False, kw_only=True)
class ArrayFrame(Frame):
    pixels: np.ndarray  # (H, W, 3) RGB, or (H, W) grey

    def content(self) -> np.ndarray:
        return self.pixels

    def planes(self) -> list[np.ndarray]:
        return list(np.moveaxis(np.atleast_3d(self.pixels), 2, 0))


@dataclass(eq=False, kw_only=True)
class Still(Frame):
    """An image file. It is decoded as any other image is, when it is predicted."""

    file: Path
    data: bytes | None = None  # the file as it arrived, since a camera may write its next image over it

    @property
    def name(self) -> str:
        return str(self.file)

    @property
    def nbytes(self) -> int:
        return len(self.data or b"")

    def content(self) -> bytes | Path:
        return self.file if self.data is None else self.data


@dataclass(frozen=True)
class Clip:
    """A run of consecutive frames: a video file, an image, or one connection to a camera."""

    frames: Generator[Frame, None, None]
    live: bool = False  # frames keep coming when nobody reads them
    on_demand: bool = False  # a camera's current image, which it takes when the clip is opened
    intra_only: bool = False  # each frame is coded on its own, so only a stuck camera repeats one exactly

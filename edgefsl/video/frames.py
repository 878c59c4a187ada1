"""Frames, and the clips that they come in."""

import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from edgefsl.images import NamedImage


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")


@dataclass(eq=False, kw_only=True)
class Frame(ABC):
    """An image from a source, with the time and place at which it was read."""

    number: int  # within its clip or live source; dropped frames count too
    position: float | None = None  # seconds into a clip
    file: Path | None = None  # the clip or image, if the source is a folder
    source: str = ""
    captured: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    clock: float = field(default_factory=time.perf_counter)

    @abstractmethod
    def content(self) -> np.ndarray | Path:
        """The frame as a classifier takes it, upright and at full size."""

    @property
    def name(self) -> str:
        return f"frame {self.number} of {self.captured:%Y-%m-%d %H:%M:%S} UTC"

    def image(self) -> NamedImage:
        """The whole frame, to keep or to teach."""
        return NamedImage(self.name, self.content())

    def downscaled(self, side: int) -> np.ndarray | Path:
        """`content`, or a square of `side` pixels if that is quicker to make."""
        return self.content()

    def planes(self) -> list[np.ndarray]:
        """The channels as they were decoded, each (H, W), for comparing frames without converting them."""
        return []

    def moment(self) -> dict[str, Any]:
        """When the frame was taken, as JSON fields."""
        return {
            "frame": self.number,
            "position": self.position and round(self.position, 3),
            "captured": timestamp(self.captured),
        }


@dataclass(eq=False, kw_only=True)
class ArrayFrame(Frame):
    pixels: np.ndarray  # (H, W, 3) RGB, or (H, W) grey

    def content(self) -> np.ndarray:
        return self.pixels

    def planes(self) -> list[np.ndarray]:
        return list(np.moveaxis(np.atleast_3d(self.pixels), 2, 0))


@dataclass(eq=False, kw_only=True)
class Still(Frame):
    """An image file. It is decoded as any other image is, when it is classified."""

    file: Path

    def content(self) -> Path:
        return self.file


@dataclass(frozen=True)
class Clip:
    """A run of consecutive frames: a video file, an image, or one connection to a camera."""

    frames: Generator[Frame, None, None]
    live: bool = False  # frames keep coming when nobody reads them

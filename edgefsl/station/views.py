"""Cameras' frames as they were shown, so that a user teaches the frame that was on the screen."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from edgefsl.prediction import Prediction
from edgefsl.station.results import new_id
from edgefsl.video.frames import Frame

MAX_SHOWN = 300  # frames; half a minute of one page
MAX_SHOWN_BYTES = 150_000_000  # about 50 frames of 1080p video


@dataclass(frozen=True, eq=False)
class View:
    """A camera's newest frame."""

    id: str  # for `Station.shown`
    frame: Frame
    stale: bool  # the camera has hung, so the frame may no longer show what is there
    predict: Callable[[], Prediction | None] = field(repr=False)

    @cached_property
    def prediction(self) -> Prediction | None:
        """None if the view is stale or the station is untaught. Reading it may run the network."""
        return None if self.stale else self.predict()


class ShownFrames:
    """The frames that were shown last. It works from any thread."""

    def __init__(self) -> None:
        self._frames: dict[Frame, tuple[str, int]] = {}  # each one's id and bytes, the last shown last
        self._lock = threading.Lock()

    def keep(self, frame: Frame) -> str:
        """Keep a frame for a while, and return its id."""
        with self._lock:
            entry = self._frames[frame] = self._frames.pop(frame, (new_id(), frame.nbytes))
            excess = sum(size for _, size in self._frames.values()) - MAX_SHOWN_BYTES
            while len(self._frames) > (1 if excess > 0 else MAX_SHOWN):
                excess -= self._frames.pop(next(iter(self._frames)))[1]
            return entry[0]

    def get(self, view_id: str) -> Frame | None:
        with self._lock:
            return next((frame for frame, (key, _) in self._frames.items() if key == view_id), None)

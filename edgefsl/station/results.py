"""What a station tells its sinks: results, and notices about its own state."""

import threading
import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Protocol

from edgefsl.images import NamedImage
from edgefsl.prediction import Prediction
from edgefsl.support.support_set import SupportSet
from edgefsl.video.feeds import State
from edgefsl.video.frames import Frame, timestamp, utc_now

_id_lock = threading.Lock()
_last_id = 0


def new_id() -> str:
    """The time in nanoseconds as 16 hex digits. Ids rise, and making one needs no disk."""
    global _last_id
    with _id_lock:
        _last_id = max(_last_id + 1, time.time_ns())
        return f"{_last_id:016x}"


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """The answer for one part or trigger; or for one frame, where the station does not track parts."""

    type: Literal["part", "trigger", "frame"]
    prediction: Prediction
    source: str  # the camera's name, or "upload"
    camera: int | None = None  # counted from 0; None for an upload
    frame: Frame | None = None  # None for an upload, and for a trigger that got no frame
    upload: NamedImage | None = None
    span: tuple[Frame, Frame] | None = None  # the first and last frames of a part
    serial: str | None = None
    trigger: int | None = None  # the number that a PLC gave its trigger
    recipe: str | None = None
    digest: str  # of the classifier's examples and settings
    support: SupportSet  # those examples and settings
    latency_ms: float | None = None
    saved: str | None = None  # where `watch --save` put the frame
    id: str = field(default_factory=new_id)
    made: datetime = field(default_factory=utc_now)

    @property
    def time(self) -> datetime:
        """When the frame was captured, or else when the result was made."""
        return self.frame.captured if self.frame else self.made

    def image(self) -> NamedImage | None:
        """The whole image, at full size. Converting a frame takes milliseconds: keep it out of `send`."""
        return self.frame.image() if self.frame else self.upload

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = {"type": self.type, "source": self.source, "camera": self.camera}
        record |= {"file": None, "frame": None, "position": None, "captured": timestamp(self.time)}
        record |= self.prediction.to_dict()
        if not self.upload:
            del record["path"]
        if self.frame:
            record |= {"file": self.frame.file and str(self.frame.file), **self.frame.moment()}
        if self.span:
            record |= {"start": self.span[0].moment(), "end": self.span[1].moment()}
        if self.latency_ms is not None:
            record["latency_ms"] = round(self.latency_ms, 2)
        if self.type != "frame":
            record |= {"id": self.id, "serial": self.serial, "trigger": self.trigger}
            record |= {"recipe": self.recipe, "classifier": self.digest}
        return record | {"saved": self.saved}


@dataclass(frozen=True, kw_only=True)
class Notice:
    """News of the station itself. Two notices are equal if they say the same."""

    id: str = field(default_factory=new_id, compare=False)
    time: datetime = field(default_factory=utc_now, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.id, "time": timestamp(self.time)}


@dataclass(frozen=True)
class Readiness(Notice):
    """Whether the station's verdicts count. Sinks get it first of all, and then whenever it changes."""

    reasons: tuple[str, ...] = ()  # why they don't
    healthy: bool = True  # False if something is wrong; True while it only waits to be taught or to start

    @property
    def ready(self) -> bool:
        return not self.reasons

    @property
    def summary(self) -> str:
        return "the station is " + ("ready" if self.ready else f"not ready: {'; '.join(self.reasons)}")

    def guard(self, prediction: Prediction) -> Prediction:
        """A prediction as the station gives it out: while it is not ready, every verdict is a fault."""
        if self.ready or prediction.verdict is None:
            return prediction
        # The status changes too, since a program may read only that.
        return replace(
            prediction,
            verdict="fault",
            status="review" if prediction.status == "ok" else prediction.status,
            reason=prediction.reason if prediction.verdict == "fault" else self.summary,
            objects=tuple(map(self.guard, prediction.objects)),
        )

    def to_dict(self) -> dict[str, Any]:
        return {"type": "readiness", "ready": self.ready, "reasons": list(self.reasons), **super().to_dict()}


SWITCHED = Readiness(("the recipe changed while the part was in view",))


@dataclass(frozen=True)
class CameraNotice(Notice):
    """A camera has died or frozen, or works again."""

    source: str
    camera: int
    state: State

    def to_dict(self) -> dict[str, Any]:
        fields = {"source": self.source, "camera": self.camera, "state": self.state}
        return {"type": "camera", **fields, **super().to_dict()}


@dataclass(frozen=True)
class GapNotice(Notice):
    """So many frames were dropped between two that a part could have slipped by."""

    camera: int
    start: Frame
    end: Frame

    def to_dict(self) -> dict[str, Any]:
        fields = {"source": self.end.source, "camera": self.camera}
        span = {"start": self.start.moment(), "end": self.end.moment()}
        dropped = self.end.number - self.start.number - 1
        return {"type": "gap", **fields, **span, "dropped": dropped, **super().to_dict()}


@dataclass(frozen=True)
class ClassifierNotice(Notice):
    """The examples, the settings or the recipe have changed. Sinks also get one at the start."""

    revision: int  # the number of changes since the start
    recipe: str | None
    digest: str
    support: SupportSet = field(compare=False)

    def to_dict(self) -> dict[str, Any]:
        fields = {"revision": self.revision, "recipe": self.recipe, "classifier": self.digest}
        return {"type": "classifier", **fields, **super().to_dict()}


Message = Result | Readiness | CameraNotice | GapNotice | ClassifierNotice


class Sink(Protocol):
    """An output of the station."""

    def send(self, message: Message) -> None:
        """Take a message, and leave slow work to a thread. Calls come one at a time, in the order of ids."""

    def close(self) -> None:
        """Finish with the messages that wait. Whoever opened the sink calls it, after closing the station."""

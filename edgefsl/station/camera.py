"""One camera of a station: its newest frame, its parts, and whether it can see."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from edgefsl.station.looks import Look
from edgefsl.station.results import SWITCHED, CameraNotice, GapNotice, Result
from edgefsl.station.serving import Served
from edgefsl.station.tracking import Event, Gap, Tracker
from edgefsl.video.feeds import Feed, State
from edgefsl.video.frames import Frame, Still

MAX_REUSES = 120  # of a look, so that a change too faint to measure is still seen
# A flaw in every frame for this long is the camera's. A briefer one, such as a hand, faults only its frames.
FLAW_SECONDS, FLAW_FRAMES = 1.0, 3
TRIGGERED_SECONDS = 60.0  # after a trigger, for which a camera counts as triggered
PROBLEMS = {
    "starting": "has given no frame yet",
    "dead": "gives no frames",
    "frozen": "is frozen on one frame",
}


class Seen(NamedTuple):
    frame: Frame
    look: Look


class Camera:
    """What the frame loop knows of one source. Any thread may read it; triggers change it too.

    Args:
        number: Its place among the station's sources.
        feed: Its frames.
        events: Whether to track parts.
    """

    def __init__(self, number: int, feed: Feed, events: bool) -> None:
        self.number, self.name, self.feed = number, feed.name, feed
        self.latest: Seen | None = None
        self.triggered_at = -math.inf  # on `time.perf_counter`
        self._events = events
        self._tracker = Tracker(feed.source.interval)
        self._reported: State = "ok"
        self._reusable: Seen | None = None
        self._reuses = 0
        self._checked = -math.inf  # when a frame was last checked for a flaw
        self._flawed: tuple[float, int] | None = None  # when a run of flawed frames began, and their number
        self._flaw: str | None = None  # one that has lasted
        self._flaw_lock = threading.Lock()
        self._unreadable: str | None = None  # why the last frame was
        self._blindness: str | None = None  # the tracker's

    @property
    def state(self) -> State:
        return self.feed.state

    @property
    def dropped(self) -> int:
        return self.feed.dropped

    @property
    def error(self) -> str | None:
        """Why the frames that it gives cannot be judged."""
        if self.feed.overdue:
            return "its frames are not being looked at"
        # With an interval the tracker cannot follow parts, and need not while triggers tell of each one.
        is_triggered = time.perf_counter() - self.triggered_at < TRIGGERED_SECONDS
        needs_tracker = not (is_triggered and self.feed.source.interval)
        return self._unreadable or self._flaw or (self._blindness if needs_tracker else None)

    @property
    def is_hung(self) -> bool:
        """Whether `latest` may no longer show what is there."""
        return self.state in ("dead", "frozen") or self.feed.overdue

    @property
    def healthy(self) -> bool:
        return not (self.is_hung or self.error)

    @property
    def reason(self) -> str | None:
        """Why it keeps the station from being ready."""
        if problem := PROBLEMS.get(self.state):
            return f"{self.name} {problem}" + (f" ({self.feed.error})" if self.feed.error else "")
        return (error := self.error) and f"{self.name}: {error}"

    def wants(self, frame: Frame) -> bool:
        """Whether the frame must be looked at. The tracker needs only some, where objects move slowly."""
        return not self._events or isinstance(frame, Still) or self._tracker.wants(frame)

    def look_at(self, frame: Frame, served: Served) -> Look:
        """A new look, or the last one if neither the scene nor the classifier has changed."""
        last = self._reusable if self._reuses < MAX_REUSES else None
        if last and last.look.served is served and frame.is_unchanged_since(last.frame):
            self._reuses += 1
        else:
            last = Seen(frame, Look.at(frame.query(), served))
            self._reusable, self._reuses = last, 0
        return last.look

    def observe(self, frame: Frame, look: Look) -> list[Result | GapNotice]:
        """Take the next frame, and give the parts that it completes."""
        messages: list[Result | GapNotice] = []
        if self.latest and self.latest.look.served.path != look.served.path:
            messages += (replace(part, prediction=SWITCHED.guard(part.prediction)) for part in self.finish())
        self.latest = Seen(frame, look)
        if self._events:
            messages += self._track(frame, look)
        self._check_sight(frame, look)
        return messages

    def finish(self) -> list[Result]:
        """Give the parts that are still in view, and track afresh."""
        return [self._part(event) for event in self._tracker.finish()]

    def clear_flaw(self) -> None:
        """A new frame has passed the image check."""
        with self._flaw_lock:
            self._flawed = self._flaw = None

    def change_of_state(self) -> CameraNotice | None:
        """A notice, once, when it has died or frozen, or works again."""
        state = self.state
        if state in (self._reported, "starting", "ended"):
            return None
        self._reported = state
        return CameraNotice(self.name, self.number, state)

    def _track(self, frame: Frame, look: Look) -> Iterator[Result | GapNotice]:
        fitted, prediction = look.served.fitted, look.prediction
        if isinstance(frame, Still):  # a camera that saves images is triggered once a part
            if prediction and not _is_empty(look):
                yield self._part(Event(frame, prediction, frame, frame, fitted))
        elif look.scene:
            for event in self._tracker.update(fitted, frame, look.scene, prediction):
                if isinstance(event, Gap):
                    yield GapNotice(self.number, event.start, event.end)
                else:
                    yield self._part(event)

    def _part(self, event: Event) -> Result:
        return Result(
            type="part",
            prediction=event.prediction,
            source=self.name,
            camera=self.number,
            frame=event.frame,
            span=(event.start, event.end),
            recipe=self.latest.look.served.recipe if self.latest else None,
            digest=event.fitted.digest,
            support=event.fitted.support,
        )

    def _check_sight(self, frame: Frame, look: Look) -> None:
        if look.error and isinstance(frame, Still):
            return  # one unreadable file says nothing of the camera
        # Predicting a whole frame checks it anyway. Otherwise the check costs as much as finding does.
        if look.prediction or abs(frame.seconds - self._checked) >= FLAW_SECONDS / FLAW_FRAMES:
            self._checked = frame.seconds
            if flaw := look.flaw:
                self._note_flaw(flaw, frame.seconds)
            else:
                self.clear_flaw()
        self._unreadable, self._blindness = look.error, self._tracker.blindness if look.scene else None

    def _note_flaw(self, flaw: str, seconds: float) -> None:
        with self._flaw_lock:
            since, count = self._flawed or (seconds, 0)
            self._flawed = min(since, seconds), count + 1
            if count + 1 >= FLAW_FRAMES and seconds - since >= FLAW_SECONDS:
                self._flaw = self._flaw or flaw  # the first wording stays, so it is announced once


def _is_empty(look: Look) -> bool:
    """Whether an image shows the empty scene, and nothing was expected in it."""
    support, prediction = look.served.fitted.support, look.prediction
    if not prediction or prediction.count or look.flaw or support.settings.expect:
        return False
    return support.idle is not None and prediction.label == support.idle

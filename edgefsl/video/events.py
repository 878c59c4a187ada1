"""From a prediction a frame to one event a part."""

from dataclasses import dataclass
from typing import Any

from edgefsl.prediction import Prediction
from edgefsl.video.frames import Frame

MIN_VISIT = 2  # frames; anything shorter is a flicker
SURE_GAP, UNSURE_GAP = 3, 7  # idle frames that end a visit; the edge of a plain part can pass for idle
SURE = 0.9  # the confidence that tells which of those applies
MIN_REST = 3  # frames for which a part must lie still to count as resting
MAX_VIEWS = 24  # frames held for one visit
SETTLE = 5  # frames for which a new label must hold


def frame_record(frame: Frame, prediction: Prediction | None) -> dict[str, Any]:
    """A frame and its prediction, as JSON fields."""
    answer = prediction.to_dict() if prediction else {}
    answer.pop("path", None)
    return {"source": frame.source, "file": frame.file and str(frame.file), **frame.moment(), **answer}


@dataclass(frozen=True, eq=False)
class Event:
    """One part's visit, or one settled change of label."""

    frame: Frame  # the best one, which gave the prediction
    prediction: Prediction
    start: Frame
    end: Frame

    def to_dict(self) -> dict[str, Any]:
        span = {"start": self.start.moment(), "end": self.end.moment()}
        return {"type": "part", **frame_record(self.frame, self.prediction), **span}


@dataclass(eq=False)
class _View:
    """A frame that may become a visit's best."""

    frame: Frame
    prediction: Prediction
    step: int  # frames of motion since the visit began
    frames: int = 1  # for how long the scene stayed like this

    @property
    def rest(self) -> int:
        return self.frames if self.frames >= MIN_REST else 0


class _Visit:
    """The frames of one part, from its entering to its leaving.

    The part is most fully in view halfway through its motion, or where it rests near that point. Choosing by
    the scores instead favours the frames in which a defect is hidden.
    """

    def __init__(self, frame: Frame, prediction: Prediction) -> None:
        self.start = self.end = frame
        self._views = [_View(frame, prediction, 0)]

    def add(self, frame: Frame, prediction: Prediction, moved: bool) -> None:
        last, elapsed, self.end = self._views[-1], frame.number - self.end.number, frame
        if not moved:
            last.frame, last.prediction, last.frames = frame, prediction, last.frames + elapsed
            return
        step = last.step + elapsed
        # The middle only moves on, so the first third is of no more use. Of the rest, keep an even spread.
        views = [view for view in self._views if view.step >= step // 3] + [_View(frame, prediction, step)]
        if len(views) > MAX_VIEWS:
            inner = range(1, len(views) - 1)
            del views[min(inner, key=lambda i: (views[i].rest, views[i + 1].step - views[i - 1].step))]
        self._views = views

    def event(self) -> Event:
        steps = self._views[-1].step

        def merit(view: _View) -> tuple[float, ...]:
            offset = abs(view.step - steps / 2)
            rest = view.rest if offset <= steps / 6 else 0
            # A defect shows in all the frames beside the middle, but a part that is cut off in only some.
            passes = offset <= steps / 12 and (view.prediction.anomaly or 0) <= 1
            return rest, passes, -offset

        best = max(self._views, key=merit)
        return Event(best.frame, best.prediction, self.start, self.end)


class VisitTracker:
    """Gives an event each time that a part has come and the scene is idle again."""

    def __init__(self, idle: str) -> None:
        self.idle = idle
        self._visit: _Visit | None = None
        self._last_number: int | None = None
        self._seen_whole = False  # whether no frame of the visit, or beside it, was dropped

    def update(self, frame: Frame, prediction: Prediction, moved: bool = True) -> Event | None:
        """Take the next frame. `moved` says whether the scene has changed since the last."""
        consecutive, self._last_number = frame.number - 1 == self._last_number, frame.number
        self._seen_whole = consecutive and (self._seen_whole or not self._visit)
        if prediction.label == self.idle:
            gap = SURE_GAP if (prediction.confidence or 0) >= SURE else UNSURE_GAP
            return self.finish() if self._visit and frame.number - self._visit.end.number >= gap else None
        if self._visit:
            self._visit.add(frame, prediction, moved)
        else:
            self._visit = _Visit(frame, prediction)
        return None

    def finish(self) -> Event | None:
        """End the visit under way, and give its event."""
        visit, self._visit = self._visit, None
        if visit is None or (self._seen_whole and visit.end.number - visit.start.number + 1 < MIN_VISIT):
            return None
        return visit.event()


class LabelTracker:
    """Gives an event as soon as a new label has held for a few frames."""

    idle = None

    def __init__(self) -> None:
        self._settled: Event | None = None
        self._change: tuple[Frame, str | None] | None = None  # where the latest label began

    def update(self, frame: Frame, prediction: Prediction, moved: bool = True) -> Event | None:
        if not self._change or prediction.label != self._change[1]:
            self._change = frame, prediction.label
        start, label = self._change
        is_new = not self._settled or label != self._settled.prediction.label
        if is_new and frame.number - start.number + 1 >= SETTLE:
            self._settled = Event(frame, prediction, start, frame)
            return self._settled
        return None

    def finish(self) -> None:
        """A label that has not settled by the last frame gives no event."""

"""From a prediction a frame to one event a part."""

from dataclasses import dataclass
from typing import Any

from edgefsl.prediction import Prediction
from edgefsl.video.frames import Frame

MIN_GAP = 3  # idle frames that end a visit
MIN_VISIT = 2  # frames; anything shorter is a flicker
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


class Run:
    """Consecutive frames of one visit or label."""

    def __init__(self, frame: Frame, prediction: Prediction) -> None:
        self.start = self.end = frame
        self._best = frame, prediction

    def __len__(self) -> int:
        return self.end.number - self.start.number + 1

    def add(self, frame: Frame, prediction: Prediction) -> None:
        self.end = frame
        if (prediction.novelty or 0) < (self._best[1].novelty or 0):
            self._best = frame, prediction

    def event(self) -> Event:
        return Event(*self._best, self.start, self.end)


class VisitTracker:
    """Gives an event each time that a part has come and the scene is idle again."""

    def __init__(self, idle: str) -> None:
        self.idle = idle
        self._visit: Run | None = None
        self._previous: Frame | None = None
        self._may_be_flicker = False

    def update(self, frame: Frame, prediction: Prediction) -> Event | None:
        previous, self._previous = self._previous, frame
        consecutive = previous is not None and frame.number == previous.number + 1
        if prediction.label == self.idle:
            self._may_be_flicker &= consecutive
            return self.finish() if self._visit and frame.number - self._visit.end.number >= MIN_GAP else None
        if self._visit:
            self._visit.add(frame, prediction)
        else:
            # Beside frames that were dropped, a single one may be all that was seen of a part.
            self._visit, self._may_be_flicker = Run(frame, prediction), consecutive
        return None

    def finish(self) -> Event | None:
        """The event of the visit under way, when there are no more frames."""
        visit, self._visit = self._visit, None
        if visit is None or (self._may_be_flicker and len(visit) < MIN_VISIT):
            return None
        return visit.event()


class LabelTracker:
    """Gives an event as soon as a new label has held for a few frames."""

    idle = None

    def __init__(self) -> None:
        self._settled: Prediction | None = None
        self._run: Run | None = None
        self._label: str | None = None

    def update(self, frame: Frame, prediction: Prediction) -> Event | None:
        if self._settled and prediction.label == self._settled.label:
            self._run = None
        elif self._run and prediction.label == self._label:
            self._run.add(frame, prediction)
            if len(self._run) >= SETTLE:
                event, self._settled, self._run = self._run.event(), prediction, None
                return event
        else:
            self._run, self._label = Run(frame, prediction), prediction.label
        return None

    def finish(self) -> None:
        """A label that has not settled by the last frame gives no event."""

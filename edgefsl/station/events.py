"""What a tracker gives, and how an answer that changes from frame to frame becomes events."""

from dataclasses import dataclass, replace

from edgefsl.inference.fitted import Fitted
from edgefsl.prediction import Prediction
from edgefsl.video.frames import Frame

SETTLE = 5  # frames for which a new answer must hold


@dataclass(frozen=True, eq=False)
class Event:
    """One object, or one settled change of an answer."""

    frame: Frame  # the one that gave the prediction
    prediction: Prediction
    start: Frame
    end: Frame
    fitted: Fitted


@dataclass(frozen=True, eq=False)
class Gap:
    """Two frames so far apart that a part could have passed between them."""

    start: Frame
    end: Frame


class Settler:
    """Follows one answer, and gives an event each time that it has changed and held."""

    def __init__(self) -> None:
        self.settled: Event | None = None
        self._latest: Event | None = None  # its start is where that answer began
        self._left = 0  # the number of the first frame since the settled answer was last given

    def update(self, fitted: Fitted, frame: Frame, prediction: Prediction) -> list[Event]:
        latest, settled = self._latest, self.settled
        start = latest.start if latest and _agree(latest.prediction, prediction) else frame
        self._latest = Event(frame, prediction, start, frame, fitted)
        if settled and _agree(settled.prediction, prediction):
            self._left = frame.number + 1
            return []
        # A pass must not stand while the answer wavers between two ways of failing.
        is_stale = (
            settled and settled.prediction.verdict == "pass" and frame.number - self._left >= 2 * SETTLE
        )
        if frame.number - start.number + 1 < SETTLE and not (is_stale and prediction.verdict != "pass"):
            return []
        self.settled = self._latest
        return [self.settled]


def doubted(prediction: Prediction, reason: str) -> Prediction:
    """For a view that does not show one whole object. A failure stands."""
    if prediction.verdict == "fail" or prediction.status != "ok":
        return prediction
    return replace(prediction, status="review", verdict=prediction.verdict and "fault", reason=reason)


def _agree(one: Prediction, other: Prediction) -> bool:
    return (one.label, one.verdict, one.count) == (other.label, other.verdict, other.count)

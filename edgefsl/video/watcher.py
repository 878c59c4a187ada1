"""The frame loop: the frames of any number of sources, labelled together."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, NamedTuple

from edgefsl.classifier import Classifier
from edgefsl.images import kept_side
from edgefsl.prediction import Prediction
from edgefsl.video.changes import Scene
from edgefsl.video.events import Event, LabelTracker, VisitTracker, frame_record
from edgefsl.video.feeds import Feed, State
from edgefsl.video.frames import Frame, Still
from edgefsl.video.sources import VideoSource

log = logging.getLogger(__name__)

Predict = Callable[[list[Any]], Sequence[Prediction] | None]

HEALTH_CHECK_SECONDS = 0.25
MAX_REUSES = 120  # of a prediction, so that a change too faint to measure is still seen
ALARM_MESSAGES = {
    "dead": "%s gives no frames: trying again every second",
    "frozen": "%s is frozen: it repeats one frame",
    "ok": "%s works again",
}


@dataclass(frozen=True, eq=False)
class Observation:
    """One frame's prediction."""

    frame: Frame
    prediction: Prediction | None  # None while there is nothing to predict with
    latency_ms: float

    def to_dict(self) -> dict[str, Any]:
        latency = round(self.latency_ms, 2)
        return {"type": "frame", **frame_record(self.frame, self.prediction), "latency_ms": latency}


@dataclass(frozen=True)
class Alarm:
    """A source has died or frozen, or works again."""

    source: str
    state: State
    time: datetime = field(default_factory=lambda: datetime.now(timezone.utc))

    def to_dict(self) -> dict[str, Any]:
        moment = self.time.isoformat(timespec="milliseconds")
        return {"type": "camera", "source": self.source, "state": self.state, "time": moment}


class _Arrival(NamedTuple):
    frame: Frame | None  # None ends a clip
    moved: bool  # whether it differs from the last frame that was predicted
    needs_prediction: bool


@dataclass(eq=False)
class _Channel:
    """What the loop remembers of one feed."""

    feed: Feed
    reported: State = "ok"
    tracker: VisitTracker | LabelTracker = field(default_factory=LabelTracker)
    scene: Scene | None = None  # of the last frame that went through the network
    prediction: Prediction | None = None
    reuses: int = 0  # of `prediction`

    def take(self, reuse: bool) -> Iterator[_Arrival]:
        """The waiting frames. With `reuse`, one of an unchanged scene keeps the last prediction."""
        for frame in self.feed.take():
            scene = Scene(frame) if frame and reuse else None
            moved = not (scene and self.scene and scene.matches(self.scene))
            afresh = moved or self.reuses >= MAX_REUSES
            self.scene, self.reuses = (scene, 0) if afresh else (self.scene, self.reuses + 1)
            yield _Arrival(frame, moved, afresh)

    def track(self, frame: Frame, moved: bool, idle: str | None) -> Event | None:
        if (prediction := self.prediction) is None:
            return None
        if isinstance(frame, Still):  # a camera that saves images is triggered once a part
            return None if idle and prediction.label == idle else Event(frame, prediction, frame, frame)
        if self.tracker.idle != idle:
            self.tracker = VisitTracker(idle) if idle else LabelTracker()
        return None if prediction.error else self.tracker.update(frame, prediction, moved)

    def finish(self) -> Event | None:
        """End the visit under way, and start afresh."""
        tracker, self.tracker = self.tracker, LabelTracker()
        return tracker.finish()


class Watcher:
    """Labels the frames of its sources. Enter it as a context manager, and iterate it on one thread.

    It yields an Observation for each frame, an Event for each part, and an Alarm when a source's health
    changes. It ends when every source has, or after `stop`.

    Args:
        sources: What to watch.
        predict: Takes the frames that are waiting, of every source, and returns their predictions, or None
            if it has no classes yet. Without it, frames are only read.
        events: Whether to yield events. A frame of an unchanged scene then keeps the last prediction.
        idle: The label of the empty scene. This attribute may be changed from any thread.
        keep_trying: Whether a source that fails is only dead. Otherwise its error is raised.
        before_step: Called before each round of frames, and a few times a second when there are none.
    """

    def __init__(
        self,
        sources: Sequence[VideoSource],
        predict: Predict | None,
        *,
        events: bool = False,
        idle: str | None = None,
        keep_trying: bool = False,
        before_step: Callable[[], object] = lambda: None,
    ) -> None:
        self.idle = idle
        self._predict, self._events, self._keep_trying = predict, events, keep_trying
        self._before_step = before_step
        self._side: int | None = None
        self._changed = threading.Condition()
        self._stopping = self._stale = False
        self.feeds = [
            Feed(source, name, self._changed, keep_trying)
            for source, name in zip(sources, _unique_names(sources), strict=True)
        ]
        self._channels = [_Channel(feed) for feed in self.feeds]

    def __enter__(self) -> "Watcher":
        for feed in self.feeds:
            feed.start()
        return self

    def __exit__(self, *exception: object) -> None:
        for feed in self.feeds:
            feed.stop()
        for feed in self.feeds:
            feed.join()

    def __iter__(self) -> Iterator[Observation | Event | Alarm]:
        while not (self._stopping or all(feed.finished for feed in self.feeds)):
            with self._changed:
                self._changed.wait_for(self._has_work, HEALTH_CHECK_SECONDS)
            self._before_step()
            yield from self._step()
            yield from self._alarms()
        yield from filter(None, (channel.finish() for channel in self._channels))
        for feed in self.feeds:
            if feed.failure and not (self._keep_trying or self._stopping):
                raise feed.failure

    def stop(self) -> None:
        """End the iteration, after the events of visits under way. Safe in any thread or signal handler."""
        self._stopping = True

    def refresh(self) -> None:
        """Predict the next frames afresh, because the classifier has changed. Safe in any thread."""
        self._stale = True

    def downscale_for(self, classifier: Classifier, *, keep_whole: bool) -> None:
        """Downscale frames early, unless `classifier` crops them. Call it first, or in `before_step`.

        Args:
            classifier: The one that `predict` uses.
            keep_whole: Whether the frames that are yielded must still be at full size, as for saving.
        """
        preprocessing = classifier.encoder.bundle.manifest.preprocessing
        needs_whole = classifier.roi or classifier.normal or preprocessing.shorter_side
        self._side = None if needs_whole else kept_side(preprocessing)
        for feed in self.feeds:
            feed.side = None if keep_whole else self._side

    def _has_work(self) -> bool:
        return any(feed.ready for feed in self.feeds) or all(feed.finished for feed in self.feeds)

    def _step(self) -> Iterator[Observation | Event]:
        if self._stale:
            self._stale = False
            for channel in self._channels:
                channel.reuses = MAX_REUSES
        taken = {channel: list(channel.take(reuse=self._events)) for channel in self._channels}
        predictions = iter(self._label([one for arrivals in taken.values() for one in arrivals]))
        done = time.perf_counter()
        for channel, arrivals in taken.items():
            count = sum(one.frame is not None for one in arrivals)  # a clip's frames share the time
            for frame, moved, needs_prediction in arrivals:
                if self._stopping:
                    return
                if frame:
                    channel.prediction = next(predictions, None) if needs_prediction else channel.prediction
                    yield Observation(frame, channel.prediction, 1000 * (done - frame.clock) / count)
                if self._events and (
                    event := channel.track(frame, moved, self.idle) if frame else channel.finish()
                ):
                    yield event

    def _label(self, arrivals: list[_Arrival]) -> Sequence[Prediction]:
        frames = [one.frame for one in arrivals if one.frame and one.needs_prediction]
        if not (frames and self._predict):
            return []
        return (
            self._predict([one.downscaled(self._side) if self._side else one.content() for one in frames])
            or []
        )

    def _alarms(self) -> Iterator[Event | Alarm]:
        for channel in self._channels:
            feed, state = channel.feed, channel.feed.state
            if state in (channel.reported, "starting", "ended") or (feed.failure and not self._keep_trying):
                continue
            channel.reported = state
            if feed.failure:
                log.warning("%s", feed.failure)
            else:
                log.log(logging.INFO if state == "ok" else logging.WARNING, ALARM_MESSAGES[state], feed.name)
            if state == "dead" and (event := channel.finish()):
                yield event
            yield Alarm(feed.name, state)


def _unique_names(sources: Sequence[VideoSource]) -> list[str]:
    """Streams of one host look alike once their paths are hidden, so they are numbered."""
    names = [str(source) for source in sources]
    counts = Counter(names)
    return [f"{name} ({index})" if counts[name] > 1 else name for index, name in enumerate(names, 1)]

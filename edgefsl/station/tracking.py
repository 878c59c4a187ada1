"""Tracker: from one camera's frames to its events, and whether it can follow what passes."""

import math
from collections import defaultdict, deque

import numpy as np

from edgefsl.images import Region
from edgefsl.inference.fitted import Fitted
from edgefsl.inference.scene import Scene
from edgefsl.prediction import Prediction
from edgefsl.station.events import Event, Gap, Settler
from edgefsl.station.objects import ObjectTracker
from edgefsl.station.track import STILL, Sighting, Track
from edgefsl.video.frames import Frame

__all__ = ["Event", "Gap", "Tracker"]

GAP_SECONDS, MAX_GAP_SECONDS = 0.5, 2.0  # before any object has been timed; and however slow objects are
JUMP_SECONDS, SAME_OBJECT = 0.15, 0.7  # the same, when boxes overlap by less than this from frame to frame
GAP_TRAVEL = 0.5  # of the view: objects that move further between two frames can't be followed
BLIND_AFTER_GAP_SECONDS = 1.0
NEVER_EMPTY_SECONDS = 5.0
MAX_STRIDE = 4  # frames between looks
LOOK_TRAVEL = 0.25  # how far an object may move between looks, as a share of its length or of the view
PACE_SECONDS = 30  # for how long the fastest object sets the pace


class Tracker:
    """Gives an event for each found object, and for each settled change of a region's or the frame's answer.

    Args:
        interval: The time between frames that the user asked for, which alone is no gap.
    """

    def __init__(self, interval: float = 0) -> None:
        self._interval = interval
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._objects = ObjectTracker()
        self._settlers: dict[str | None, Settler] = defaultdict(Settler)  # by region; None is the whole frame
        self._predicted: tuple[Scene, Prediction] | None = None
        self._last: Frame | None = None
        self._regions: list[Region] = []  # of the last frame
        self._stride = 1
        self._speeds: deque[tuple[float, float]] = deque()  # (when, views a second), the fastest first
        self._blind_until = -math.inf
        self._spanning: dict[Track, tuple[float, np.ndarray]] = {}  # since when, and its box then

    @property
    def blindness(self) -> str | None:
        """Why parts may be passing with no event, if they may."""
        if not self._last:
            return None
        if self._last.seconds < self._blind_until:
            return "so many frames are dropped that parts can slip by"
        if any(self._last.seconds - since > NEVER_EMPTY_SECONDS for since, _ in self._spanning.values()):
            return "the scene never looks empty: clear it, or add an example of the idle class"
        return None

    def wants(self, frame: Frame) -> bool:
        """False for a frame that can be skipped, because objects move little from one to the next."""
        return not (self._last and 0 < frame.number - self._last.number < self._stride)

    def update(
        self, fitted: Fitted, frame: Frame, scene: Scene, prediction: Prediction | None = None
    ) -> list[Event | Gap]:
        """Take the next frame. An unchanged one may repeat the last `scene`, which saves predicting it.

        Args:
            fitted: What located `scene`.
            frame: The frame.
            scene: Where its objects or regions are.
            prediction: Of the whole scene, if the caller has it.
        """
        last, self._last, events = self._last, frame, []
        regions = [crop.region for crop in scene.crops] if fitted.finds else []
        is_late = last and frame.number - last.number > self._stride and not frame.is_unchanged_since(last)
        dropped = last if is_late else None
        is_gap = bool(dropped and frame.seconds - dropped.seconds > self._longest_gap(regions))
        self._regions = regions
        if is_gap or not fitted.finds:
            events += self._objects.finish(keep_resting=fitted.finds)
        if fitted.finds:
            views = [Sighting(fitted, frame, scene, crop) for crop in scene.crops]
            events += self._objects.update(frame, views, bool(dropped))
        if not fitted.finds or fitted.support.settings.expect is not None:
            events += self._changes(fitted, frame, scene, prediction)
        if last:
            self._keep_pace(last, frame, fitted.finds)
        self._watch_spans(frame)
        if dropped and (is_gap or self._objects.glimpsed):
            self._blind_until = frame.seconds + BLIND_AFTER_GAP_SECONDS
            return [Gap(dropped, frame), *events]
        return [*events]

    def finish(self) -> list[Event]:
        """The events of the objects that are still in view. The next frame starts afresh."""
        events = self._objects.finish()
        self._start_afresh()
        return events

    def _changes(self, fitted: Fitted, frame: Frame, scene: Scene, whole: Prediction | None) -> list[Event]:
        if not whole and self._predicted and self._predicted[0] is scene:
            whole = self._predicted[1]
        whole = whole or fitted.predict([scene], alone=True, keep_going=True)[0]
        self._predicted = scene, whole
        answers: dict[str | None, Prediction] = {one.name: one for one in whole.objects if one.name}
        if not answers or fitted.support.settings.expect is not None:  # only the whole holds the count
            answers[None] = whole
        return [
            event
            for name, answer in answers.items()
            for event in self._settlers[name].update(fitted, frame, answer)
        ]

    def _longest_gap(self, regions: list[Region]) -> float:
        """The time between two frames over which objects can still be followed."""
        asked_for = 1.5 * self._interval
        if self._speeds:
            return min(GAP_TRAVEL / self._speeds[0][1], max(MAX_GAP_SECONDS, asked_for))
        # With no speed to go by, an object that has jumped can't be told from the next one.
        has_jumped = any(
            all(region.overlap(other) < SAME_OBJECT for other in others)
            for ones, others in ((regions, self._regions), (self._regions, regions))
            for region in ones
        )
        return JUMP_SECONDS if has_jumped else max(GAP_SECONDS, asked_for)

    def _keep_pace(self, last: Frame, frame: Frame, finds: bool) -> None:
        """Note the objects' speed, and from it how many frames may pass before the next look."""
        speeds, tracks = self._speeds, self._objects.tracks
        rate = (frame.number - last.number) / max(frame.seconds - last.seconds, 1e-6)
        for track in tracks:
            if track.has_moved and not track.misses and (speed := rate * track.speed):
                while speeds and speeds[-1][1] <= speed:
                    speeds.pop()
                speeds.append((frame.seconds, speed))
        while len(speeds) > 1 and frame.seconds - speeds[0][0] > PACE_SECONDS:
            speeds.popleft()
        if not finds:
            self._stride = 1
        elif strides := [_stride_for(track) for track in tracks]:
            self._stride = min(strides)
        elif speeds:
            self._stride = int(np.clip(LOOK_TRAVEL * rate / speeds[0][1], 1, MAX_STRIDE))
        self._stride = max(min(self._stride, int(rate * GAP_SECONDS / 2)), 1)

    def _watch_spans(self, frame: Frame) -> None:
        """Note the tracks that reach across the view and stay there, unless they are a part that passed."""
        spanning = {}
        for track in self._objects.tracks:
            since, box = self._spanning.get(track, (frame.seconds, track.box))
            has_passed = track.answer_at_rest and track.answer_at_rest.verdict == "pass"
            if track.cut.all(axis=0).any() and not has_passed:
                is_on_its_way = np.abs(track.box - box).mean(axis=0).max() > STILL
                spanning[track] = (frame.seconds, track.box) if is_on_its_way else (since, box)
        self._spanning = spanning


def _stride_for(track: Track) -> int:
    if track.velocity is None or track.misses or track.is_piece:
        return 1
    axis = np.abs(track.velocity).argmax()
    length = np.ptp(track.best.box[:, axis])
    is_leaving = track.has_moved and (track.box[:, axis].mean() - 0.5) * track.velocity[axis] > 0
    # Until it has passed the middle, no whole view may be missed, and one that has little room gives few.
    travel = LOOK_TRAVEL * (length if is_leaving else min(length, 1 - length))
    return int(np.clip(travel / (track.speed + 1e-9), 1, MAX_STRIDE))

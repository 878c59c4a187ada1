"""Track: one object on its way through the view. Boxes are (2, 2): two corners, as shares of the view."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgefsl.images import Region
from edgefsl.inference.fitted import Fitted
from edgefsl.inference.scene import Scene
from edgefsl.locating.crop import Crop
from edgefsl.prediction import Prediction
from edgefsl.station.events import SETTLE, Event, Settler, doubted
from edgefsl.video.frames import Frame

BORDER = 0.02  # the side of a cut-off box that lies this near to the view's is the one that is cut
WHOLE_WORTH = 1.3  # under 2, so that a part and another that joins it unseen are judged together
SHARED_WORTH = 0.8  # of a view that shows other objects too
STILL = 0.1  # of its own size: an object that moves less than this has not moved
SLIVER = 0.1  # of the view
APART_LOOKS = 5  # after which pieces that are still apart are objects
REST_SECONDS = 1.0
SAME_PLACE = 0.5  # intersection over union
JOINED = 1.5  # growth in area that means a second object
FILLS = 0.8  # of the view's length: an object this long can't be expected to show whole
MAX_OVERHANG = 0.5  # of the view's length, for such an object


@dataclass(frozen=True, eq=False)
class Sighting:
    """An object that was found in a frame."""

    fitted: Fitted
    frame: Frame
    scene: Scene
    crop: Crop

    @cached_property
    def box(self) -> np.ndarray:
        (x, y, width, height), area = self.crop.region, self.scene.area.region
        return (np.array([(x, y), (x + width, y + height)]) - area[:2]) / area[2:]

    @cached_property
    def cut(self) -> np.ndarray:
        """Which sides of `box` are the view's, and not the object's."""
        return (np.abs(self.box - [[0], [1]]) < BORDER) & self.crop.cut_off

    @cached_property
    def prediction(self) -> Prediction:
        return self.fitted.predict([self.scene.only(self.crop)], alone=True, keep_going=True)[0]


def area(box: np.ndarray) -> float:
    return float((box[1] - box[0]).clip(0).prod())


class Track:
    """Keeps an object's best view, which is labelled only when its event is due.

    The best view is large, whole and central. Choosing by the answers would favour views that hide a defect.
    """

    def __init__(self, view: Sighting, beside_unseen: bool = False) -> None:
        self.start = self.last = view.frame
        self.box, self.cut = view.box, view.cut
        self.velocity: np.ndarray | None = None  # (2,) a frame
        self.best, self.is_shared = view, False
        self.looks, self.misses = 1, 0
        self.beside_unseen = beside_unseen  # the frame before its first or after its last was not looked at
        self.parent: Track | None = None  # what it has split from
        self._worth = self._worth_of(view, area(view.box))
        self._travel = np.zeros(2)
        self._overhang = np.zeros(2)  # how far it moved while both of its ends were out of view
        self._resting = view  # the first view of the place where it is now
        self._judged, self._due = view, 0  # the last view at rest, and the frame at which the next is due
        self._answers = Settler()

    @property
    def speed(self) -> float:
        return 0 if self.velocity is None else float(np.abs(self.velocity).max())

    @property
    def has_moved(self) -> bool:
        return bool(np.abs(self._travel).max() > SLIVER)

    @property
    def is_piece(self) -> bool:
        """Whether it split from another so lately that they may yet prove to be one object."""
        return bool(self.parent and self.looks - self.parent.looks < APART_LOOKS)

    @property
    def is_fragment(self) -> bool:
        """Whether it is a piece that is too small to be taken for an object."""
        return bool(self.parent and self.is_piece and area(self.box) < area(self.parent.best.box) / 4)

    @property
    def is_entering(self) -> bool:
        return self.looks < APART_LOOKS and self.best.crop.cut_off

    @property
    def only_peeked(self) -> bool:
        """Whether no more than a sliver of it showed, in one place at the edge."""
        sides = self.best.box[1] - self.best.box[0]
        return bool(not self.has_moved and (sides[self.best.cut.any(axis=0)] < SLIVER).any())

    @property
    def answer_at_rest(self) -> Prediction | None:
        return self._answers.settled.prediction if self._answers.settled else None

    @property
    def _reported(self) -> Region | None:
        return self.answer_at_rest.region if self.answer_at_rest else None

    def expected(self, frame: Frame, velocity: np.ndarray) -> np.ndarray:
        """Its box in `frame`. A side that was cut off stays at the edge, as more of the object comes in."""
        moved = self.box + velocity * (frame.number - self.last.number)
        outermost = np.array([np.minimum(moved, self.box)[0], np.maximum(moved, self.box)[1]])
        return np.where(self.cut, outermost, moved).clip(0, 1)

    def see(self, view: Sighting) -> list[Event]:
        """Take a view of this object alone. One that has come to rest gives its event now."""
        size = area(view.box)
        # A box that is too large for a single frame must not win.
        worth = self._worth_of(view, size if self.cut.any() else min(size, area(self.box)))
        self._move(view.frame, view.box, view.cut)
        self.looks += 1
        if worth > self._worth:
            self.best, self._worth, self.is_shared = view, worth, False
        return self._rest(view)

    def share(self, view: Sighting, expected: np.ndarray) -> None:
        """Take a view in which it touches other objects. It is taken to move on, inside their outline."""
        inside = expected + (view.box[0] - expected[0]).clip(0) - (expected[1] - view.box[1]).clip(0)
        self.box = inside.clip(*view.box)
        self.cut = view.cut & (np.abs(self.box - view.box) < BORDER)
        self.last, self.misses = view.frame, 0
        self._offer_shared(view)

    def piece(self, view: Sighting) -> "Track":
        """The track of one of the objects that this one has turned out to be."""
        track = Track(view)
        track.start, track.velocity, track.looks = self.start, self.velocity, self.looks + 1
        track.parent, track._travel = self.parent if self.is_piece else self, self._travel.copy()
        if track.parent is self:
            self.parent = None  # a chain of parents would hold their frames for ever
        if not self._reported:
            track._offer_shared(self.best)
        elif view.crop.region.overlap(self._reported) > SAME_PLACE:
            track._answers = self._answers
        return track

    def resume(self) -> None:
        """Go on as the object that it split from."""
        if parent := self.parent:
            self.parent, self._answers = None, parent._answers
            self.best, self._worth, self.is_shared = parent.best, parent._worth, parent.is_shared

    def _move(self, frame: Frame, box: np.ndarray, cut: np.ndarray) -> None:
        frames, seen = frame.number - self.last.number, ~(cut | self.cut)
        known = np.zeros(2) if self.velocity is None else self.velocity
        steps = ((box - self.box) * seen).sum(axis=0) / seen.sum(axis=0).clip(1) / max(frames, 1)
        measured = np.where(seen.any(axis=0), steps, known)
        self.velocity = measured if self.velocity is None else (known + measured) / 2
        self._travel += measured * frames
        self._overhang += np.abs(measured) * frames * (cut & self.cut).all(axis=0)
        self.last, self.box, self.cut, self.misses = frame, box, cut, 0

    def end(self) -> list[Event]:
        """Its event, unless it gave that at rest and nothing has joined it since."""
        best = self.best
        if self._reported and (self.is_shared or best.crop.region.area < JOINED * self._reported.area):
            return []
        return [Event(best.frame, self._answer(best), self.start, self.last, best.fitted)]

    def _offer_shared(self, view: Sighting) -> None:
        worth = SHARED_WORTH * self._worth_of(view, area(self.box))
        if worth > self._worth:
            self.best, self._worth, self.is_shared = view, worth, True

    @staticmethod
    def _worth_of(view: Sighting, size: float) -> float:
        off_centre = np.abs(view.box.mean(axis=0) - 0.5).mean()
        size *= 1 if view.crop.mask is None else view.crop.mask.mean()  # a speck stretches only the box
        return float(size * (1 - off_centre) * (1 if view.crop.cut_off else WHOLE_WORTH))

    def _answer(self, view: Sighting) -> Prediction:
        [prediction] = view.prediction.objects or [view.prediction]
        if view is self.best and self.is_shared:
            return doubted(prediction, "it touches another object")
        return doubted(prediction, "it was never wholly in view") if self._is_partial(view) else prediction

    def _is_partial(self, view: Sighting) -> bool:
        """Whether it is cut off along its way. One that overhangs to the side does so in the examples too."""
        axis = np.abs(self._travel).argmax()
        length = view.box[1, axis] - view.box[0, axis]
        if self.velocity is not None and abs(self._travel[axis]) < STILL * length:
            return False
        cut = view.cut[:, axis] if self.velocity is not None else view.cut
        return bool(cut.any() and (length < FILLS or self._overhang[axis] > MAX_OVERHANG))

    def _rest(self, view: Sighting) -> list[Event]:
        """An object at rest is judged again and again, since another may take its place unseen."""
        first = self._resting
        if (np.abs(view.box - first.box) > STILL * (first.box[1] - first.box[0]) + BORDER).any():
            self._resting = view
            return []
        has_appeared = first.frame is self.start and not first.crop.cut_off  # in place, so it never moved
        is_at_rest = has_appeared or view.frame.seconds - first.frame.seconds >= REST_SECONDS
        if not is_at_rest or view.frame.number < self._due or self._is_partial(view):
            return []
        self._due = view.frame.number + SETTLE - 1
        if view.scene is not self._judged.scene:  # an unchanged frame keeps its prediction
            self._judged = view
        is_first = not self._reported
        events = self._answers.update(view.fitted, view.frame, self._answer(self._judged))
        return [replace(event, start=self.start) if is_first else event for event in events]

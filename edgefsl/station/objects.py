"""ObjectTracker: matches the objects of each frame with those of the last, by the overlap of their boxes."""

from collections.abc import Callable

import numpy as np

from edgefsl.station.events import Event
from edgefsl.station.track import Track, View, area
from edgefsl.video.frames import Frame

MIN_OVERLAP = 0.3  # of the smaller box
MAX_MISSES = 3  # frames for which a track outlives its object
MIN_LOOKS = 2  # an object or a split that lasts for fewer consecutive frames is a flicker


class ObjectTracker:
    """Gives one event an object: when it has left, or come to rest."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.glimpsed = False  # an object showed in one frame only, beside frames that were not looked at
        self._flow = np.zeros(2)  # the velocity of the last object, which a new one is likely to share
        self._last: Frame | None = None
        self._after_skip: set[Track] = set()

    def update(self, frame: Frame, views: list[View], after_drop: bool) -> list[Event]:
        """Take the objects of the next frame. With `after_drop`, frames that were wanted have been lost."""
        is_next = bool(self._last and frame.number == self._last.number + 1)
        self._last, self.glimpsed = frame, False
        expected = {track: self._expected(track, frame, views) for track in self.tracks}
        owners = _match(expected, views)
        events, tracks = [], []
        for track in self.tracks:
            own = [view for view in views if track in owners[view]]
            if not own:
                track.misses += 1
            elif len(own) > 1 and (track.splits + 1 >= MIN_LOOKS or not is_next):
                tracks += map(track.piece, own)
                continue
            elif len(own) > 1:
                track.splits += 1
                corners = np.array([view.box for view in own])
                box = np.array([corners[:, 0].min(axis=0), corners[:, 1].max(axis=0)])
                track.move(frame, box, np.any([view.cut for view in own], axis=0))
            elif len(owners[own[0]]) > 1:
                track.share(own[0], expected[track])
            else:
                events += track.see(own[0])
                self._flow = self._flow if track.velocity is None else track.velocity
            tracks.append(track)
        new = [Track(view) for view in views if not owners[view]]
        if not is_next:
            self._after_skip |= {*new, *(track for track in tracks if track.misses == 1)}
        left = [one for one in tracks if one.misses and (one.misses >= MAX_MISSES or not is_next)]
        self.tracks = [track for track in tracks if track not in left] + new
        return events + self._end([track for track in left if after_drop or not track.only_peeked])

    def finish(self, keep_resting: bool = False) -> list[Event]:
        """The events of the objects in view."""
        left = [track for track in self.tracks if not (keep_resting and track.answer_at_rest)]
        self.tracks = [track for track in self.tracks if track not in left]
        self._after_skip |= {track for track in left if not track.misses}
        return self._end(left)

    def _end(self, left: list[Track]) -> list[Event]:
        real = [track for track in left if track.looks >= MIN_LOOKS or track in self._after_skip]
        self.glimpsed = any(track.looks < MIN_LOOKS for track in real)
        self._after_skip &= set(self.tracks)
        return [event for track in real for event in track.end()]

    def _expected(self, track: Track, frame: Frame, views: list[View]) -> np.ndarray:
        if track.velocity is not None:
            return track.expected(frame, track.velocity)
        box = track.expected(frame, self._flow)
        is_borne_out = any(_overlap(box, view.box) > MIN_OVERLAP for view in views)
        return box if is_borne_out else track.box


def _match(expected: dict[Track, np.ndarray], views: list[View]) -> dict[View, list[Track]]:
    """The tracks that each view shows: several if objects touch. A track that has split has several views."""
    owners: dict[View, list[Track]] = {view: [] for view in views}
    pairs = [(track, view) for track in expected for view in views]
    close = [(track, view) for track, view in pairs if _overlap(expected[track], view.box) > MIN_OVERLAP]
    close.sort(key=lambda pair: -_overlap(expected[pair[0]], pair[1].box, max))
    # A thin or fast object may clear its own box in one frame.
    near = [(track, view) for track, view in pairs if _steps(expected[track], view.box) < 1]
    near.sort(key=lambda pair: _steps(expected[pair[0]], pair[1].box))
    # One that has stopped or turned back is where it was.
    same = [(track, view) for track, view in pairs if _overlap(track.box, view.box) > MIN_OVERLAP]
    matched: dict[Track, View] = {}
    for track, view in close + same + near:
        if not (track in matched or owners[view]):
            matched[track] = view
            owners[view].append(track)
    for track, view in close:
        if track not in matched and not track.misses and track.looks >= MIN_LOOKS:  # it touches another
            matched[track] = view
            owners[view].append(track)
        elif not owners[view] and track in matched and len(owners[matched[track]]) == 1:  # it has split
            owners[view].append(track)
    return owners


def _overlap(one: np.ndarray, other: np.ndarray, of: Callable[[float, float], float] = min) -> float:
    """The intersection, as a share of the smaller box or of the larger."""
    shared = area(np.array([np.maximum(one[0], other[0]), np.minimum(one[1], other[1])]))
    return shared and shared / of(area(one), area(other))


def _steps(one: np.ndarray, other: np.ndarray) -> float:
    """The distance between two boxes' centres, in their longest side. Boxes of unlike size are far apart."""
    if not area(other) / 2 < area(one) < 2 * area(other):
        return np.inf
    return float(np.linalg.norm((one - other).mean(axis=0)) / (one[1] - one[0]).max())

"""ObjectTracker: matches the objects of each frame with those of the last, by the overlap of their boxes."""

from collections.abc import Callable
from weakref import WeakSet

import numpy as np

from edgefsl.station.events import Event
from edgefsl.station.track import Sighting, Track, area
from edgefsl.video.frames import Frame

MIN_OVERLAP = 0.3  # of the smaller box
MAX_MISSES = 3  # frames for which a track outlives its object
MIN_LOOKS = 2  # an object that lasts for fewer consecutive frames is a flicker


class ObjectTracker:
    """Gives one event an object: when it has left, or come to rest."""

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self.glimpsed = False  # an object has just left that showed in one frame only, beside unseen ones
        self._flow = np.zeros(2)  # the velocity of the last object, which a new one is likely to share
        self._last: Frame | None = None
        self._judged: WeakSet[Sighting] = WeakSet()

    def update(self, frame: Frame, views: list[Sighting], after_drop: bool) -> list[Event]:
        """Take the objects of the next frame. With `after_drop`, frames that were wanted have been lost."""
        is_next = bool(self._last and frame.number == self._last.number + 1)
        self._last = frame
        expected = {track: self._expected(track, frame, views) for track in self.tracks}
        owners = _match(expected, views)
        for tracks in owners.values():
            self._reunite(tracks)
        events, tracks = [], []
        for track in self.tracks:
            own = [view for view in views if track in owners[view]]
            tracks += [track] if len(own) < 2 else map(track.piece, own)
            if not own:
                track.misses += 1
                track.beside_unseen |= track.misses == 1 and not is_next
            elif len(owners[own[0]]) > 1:
                track.share(own[0], expected[track])
            elif len(own) == 1:
                events += track.see(own[0])
                self._flow = self._flow if track.velocity is None else track.velocity
        self.tracks = tracks + [Track(view, beside_unseen=not is_next) for view in views if not owners[view]]
        left = [one for one in self.tracks if one.misses >= (MAX_MISSES if is_next else 1)]
        return events + self._end(left, keep_slivers=after_drop)

    def finish(self, keep_resting: bool = False) -> list[Event]:
        """The events of the objects in view."""
        left = [track for track in self.tracks if not (keep_resting and track.answer_at_rest)]
        for track in left:
            track.beside_unseen |= not track.misses
        return self._end(left, keep_slivers=True)

    def _end(self, left: list[Track], keep_slivers: bool) -> list[Event]:
        for track in left:
            if track.misses and track.is_fragment:
                self._absorb(track)
        ended = [track for track in left if track in self.tracks]
        self.tracks = [track for track in self.tracks if track not in ended]
        real = [
            track
            for track in ended
            if (track.looks >= MIN_LOOKS or track.beside_unseen) and (keep_slivers or not track.only_peeked)
        ]
        self.glimpsed = any(track.looks < MIN_LOOKS for track in real)
        events = []
        for track in real:
            if track.best not in self._judged:  # objects that were only seen touching share one event
                self._judged.add(track.best)
                events += track.end()
        return events

    def _reunite(self, together: list[Track]) -> None:
        """Pieces that have come together so soon were one object all along."""
        for track in together[:0:-1]:
            if track.is_piece and any(one.parent is track.parent for one in together if one is not track):
                together.remove(track)
                self._absorb(track)
            elif track.is_entering:
                together.remove(track)
                self.tracks.remove(track)

    def _absorb(self, piece: Track) -> None:
        """Drop a piece, if others of the same object go on. The last of them is that object again."""
        others = [track for track in self.tracks if track.parent is piece.parent and track is not piece]
        if others:
            self.tracks.remove(piece)
        if len(others) == 1:
            others[0].resume()

    def _expected(self, track: Track, frame: Frame, views: list[Sighting]) -> np.ndarray:
        if track.velocity is not None:
            return track.expected(frame, track.velocity)
        box = track.expected(frame, self._flow)
        is_borne_out = any(_overlap(box, view.box) > MIN_OVERLAP for view in views)
        return box if is_borne_out else track.box


def _match(expected: dict[Track, np.ndarray], views: list[Sighting]) -> dict[Sighting, list[Track]]:
    """The tracks that each view shows: several if objects touch. A track that has split has several views."""
    owners: dict[Sighting, list[Track]] = {view: [] for view in views}
    pairs = [(track, view) for track in expected for view in views]
    close = [(track, view) for track, view in pairs if _overlap(expected[track], view.box) > MIN_OVERLAP]
    close.sort(key=lambda pair: -_overlap(expected[pair[0]], pair[1].box, max))
    # A thin or fast object may clear its own box in one frame.
    near = [(track, view) for track, view in pairs if _steps(expected[track], view.box) < 1]
    near.sort(key=lambda pair: _steps(expected[pair[0]], pair[1].box))
    # One that has stopped or turned back is where it was.
    same = [(track, view) for track, view in pairs if _overlap(track.box, view.box) > MIN_OVERLAP]
    matched: dict[Track, Sighting] = {}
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

"""Outlines of objects. The heat says where they are, to a patch or two, and the pixels where they end."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgefsl.locating.areas import label_areas
from edgefsl.locating.differences import BlockImage, around

FAINT = 0.75  # the least heat of an object that has a stark outline; any other's is 1
HALO = 0.55  # the heat below which a patch is ground
CORE = 0.75  # of the highest heat nearby: what lies above this is inside an object
MIN_EXPLAINED = 0.7  # the share of a core that outlines must come near, to be trusted without it
REACH = 2  # patches: how far an object's heat spreads, and how far apart its fragments may lie
FRAGMENT = 0.3  # of a neighbour's area
CLOSED = 0.75  # the share of a complete outline that runs along edges
THICK = 0.75  # patches; a thinner piece may be just one side of an outline


class Outline(NamedTuple):
    """An object or a piece of one, in the blocks of a BlockImage."""

    left: int
    top: int
    mask: np.ndarray  # bool; it reaches every side of its box

    @classmethod
    def of(cls, mask: np.ndarray) -> "Outline":
        """Around the blocks of `mask`, with what lies between them both across and down filled in."""
        window = _bounds(mask)
        return cls(window[1].start, window[0].start, _between(mask[window]) & _between(mask[window].T).T)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def window(self, margin: int = 0) -> tuple[slice, slice]:
        height, width = self.mask.shape
        return np.s_[
            max(self.top - margin, 0) : self.top + height + margin,
            max(self.left - margin, 0) : self.left + width + margin,
        ]

    def drawn(self, shape: tuple[int, ...]) -> np.ndarray:
        canvas = np.zeros(shape, bool)
        canvas[self.window()] = self.mask
        return canvas

    def distance(self, other: "Outline") -> int:
        """Between their boxes. It is negative if they overlap."""
        pairs = zip(self.window(), other.window(), strict=True)
        return max(max(one.start - two.stop, two.start - one.stop) for one, two in pairs)


def find_outlines(frame: BlockImage, empty: BlockImage, heat: np.ndarray) -> list[Outline]:
    """The objects of a frame, from its heat (h, w)."""
    height, width = frame.edges.shape
    patch = height // len(heat)
    down, across = _enlarging(len(heat), height), _enlarging(heat.shape[1], width).T
    fine, highest = down @ heat @ across, around(heat, np.maximum)
    # The plain parts of an object can be cool too, so only the cooler half of the ground is measured.
    levels = np.sort(fine[::4, ::4], axis=None)
    ground = fine <= levels[max(int(np.searchsorted(levels, HALO)) // 2, len(levels) // 10)]
    if not (differences := frame.compare(empty, ground)):
        return [Outline(0, 0, np.ones((height, width), bool))]
    seen, edges, stark = differences
    # A backbone can overlook a plain part, whose outline the pixels show at once.
    outlined = around(stark.reshape(len(heat), patch, -1, patch).sum(axis=(1, 3)), np.add) >= REACH * patch
    is_peak = (heat == highest) & (heat > np.where(around(outlined, np.maximum), FAINT, 1))
    if not is_peak.any():
        return []
    peaks = is_peak.repeat(patch, axis=0).repeat(patch, axis=1)
    core = peaks | (fine > CORE * np.maximum(down @ around(highest, np.maximum) @ across, min(heat.max(), 1)))
    labels, _ = label_areas(peaks | (fine > HALO))
    areas = (labels == label for label in np.unique(labels[peaks]))
    strong = peaks & (fine > CORE * heat.max())  # a weaker one beside an object may be part of its halo
    return [one for area in areas for one in _separate(seen & area, edges, core & area, strong, patch)]


def _separate(
    seen: np.ndarray, edges: np.ndarray, core: np.ndarray, peaks: np.ndarray, patch: int
) -> list[Outline]:
    """The objects of one warm area: its pieces if they account for its `core`, or else all of it as one."""
    labels, count = label_areas(seen)
    sizes, inside = (np.bincount(labels[where], minlength=count + 1) for where in (seen, seen & core))
    kept = (sizes >= patch) & (inside >= np.minimum(sizes / 2, patch**2))
    pieces = _joined([Outline.of(labels == label) for label in np.flatnonzero(kept)], edges, patch)
    objects = [one for one in pieces if max(one.mask.shape) >= REACH * patch or one.area >= patch**2]
    near, halos = np.zeros_like(core), np.zeros_like(core)
    for one in objects:
        near[one.window(patch)] = halos[one.window(REACH * patch)] = True
    if near[core].mean() < MIN_EXPLAINED:
        return [Outline.of(core | kept[labels])]
    if not (core & peaks & ~halos).any():
        return objects
    # An object of the ground's own colour shows only as a peak of heat.
    rest, _ = label_areas(core & ~halos)
    counts = np.bincount(rest[peaks])[1:]
    return objects + [Outline.of(rest == label) for label in np.flatnonzero(counts > patch**2 / 2) + 1]


def _joined(pieces: list[Outline], edges: np.ndarray, patch: int) -> list[Outline]:
    """With each piece that belongs to a larger one made part of it."""
    wholes: list[Outline] = []
    for piece in sorted(pieces, key=lambda one: -one.area):
        nearest = sorted(range(len(wholes)), key=lambda index: piece.distance(wholes[index]))
        index = next((index for index in nearest if _belongs(piece, wholes[index], edges, patch)), None)
        if index is None:
            wholes.append(piece)
        else:
            wholes[index] = Outline.of(wholes[index].drawn(edges.shape) | piece.drawn(edges.shape))
    return wholes if len(wholes) == len(pieces) else _joined(wholes, edges, patch)


def _belongs(piece: Outline, larger: Outline, edges: np.ndarray, patch: int) -> bool:
    """Whether a piece lies mostly within a larger one's box, or is a fragment near it."""
    length, distance = max(piece.mask.shape), piece.distance(larger)
    if distance > min(REACH * patch, length // 2):
        return False
    mask = piece.drawn(edges.shape)
    if mask[larger.window()].sum() > piece.area / 2:
        return True
    if length >= REACH * patch and piece.area >= FRAGMENT * larger.area and distance >= 0:
        return False
    is_cut_off = mask[[0, -1]].any() or mask[:, [0, -1]].any()
    is_thick = is_cut_off or (piece.area >= patch * max(length * THICK, patch))
    rim = mask & ~around(mask, np.minimum)
    return not (is_thick and edges[rim].sum() >= CLOSED * rim.sum())


def _bounds(mask: np.ndarray) -> tuple[slice, slice]:
    rows, columns = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    return np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]


def _between(mask: np.ndarray) -> np.ndarray:
    """Each row, filled from its first block to its last."""
    forwards, backwards = (np.logical_or.accumulate(each, axis=1) for each in (mask, mask[:, ::-1]))
    return forwards & backwards[:, ::-1]


@lru_cache(maxsize=16)
def _enlarging(cells: int, length: int) -> np.ndarray:
    """The matrix (length, cells) of linear interpolation between the cells' centres."""
    places = ((np.arange(length) + 0.5) * cells / length - 0.5).clip(0, cells - 1)
    return (1 - np.abs(places[:, None] - np.arange(cells))).clip(0).astype(np.float32)

"""Outlines of objects. The heat says where they are, to a patch or two, and the pixels where they end."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgefsl.locating.areas import label_areas
from edgefsl.locating.differences import Sample, around

HALO = 0.75  # the heat below which a patch is ground
CORE = 0.75  # of the highest heat nearby: what lies above this is inside an object
MIN_EXPLAINED = 0.7  # the share of a core that outlines must come near, to be trusted without it
MIN_OBJECT, FRAGMENT = 2, 0.3  # a piece under this many patches long, or this share of another, is part of it


class Outline(NamedTuple):
    """An object, in the blocks of a Sample."""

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

    def drawn(self, shape: tuple[int, ...]) -> np.ndarray:
        canvas = np.zeros(shape, bool)
        canvas[self.window()] = self.mask
        return canvas

    def belongs_to(self, larger: "Outline", patch: int) -> bool:
        """Whether it lies mostly within the larger one's box, or is a mere fragment beside that."""
        is_fragment = max(self.mask.shape) < MIN_OBJECT * patch or self.area < FRAGMENT * larger.area
        rows, columns = larger.window(patch // 2 * is_fragment)
        inside = self.mask[
            max(rows.start - self.top, 0) : max(rows.stop - self.top, 0),
            max(columns.start - self.left, 0) : max(columns.stop - self.left, 0),
        ]
        return bool(inside.any() if is_fragment else inside.sum() > self.area / 2)

    def window(self, margin: int = 0) -> tuple[slice, slice]:
        height, width = self.mask.shape
        return np.s_[
            max(self.top - margin, 0) : self.top + height + margin,
            max(self.left - margin, 0) : self.left + width + margin,
        ]


def find_outlines(frame: Sample, empty: Sample, heat: np.ndarray) -> list[Outline]:
    """The objects of a frame, from its heat (h, w), which is over 1 somewhere in each."""
    height, width = frame.light.shape
    patch = height // len(heat)
    down, across = _enlarging(len(heat), height), _enlarging(heat.shape[1], width).T
    fine = down @ heat @ across
    core = fine > np.maximum(CORE * down @ around(around(heat, np.maximum), np.maximum) @ across, CORE)
    peaks = ((heat > 1) & (heat == around(heat, np.maximum))).repeat(patch, axis=0).repeat(patch, axis=1)
    # The plain parts of an object can be cool too, so only the cooler half of the ground is measured.
    levels = np.sort(fine[::4, ::4], axis=None)
    seen = frame.differs_from(
        empty, fine <= levels[max(np.searchsorted(levels, HALO) // 2, len(levels) // 10)]
    )
    labels, count = label_areas(fine > HALO)
    outlines = []
    for label in range(1, count + 1):
        window = _bounds(labels == label)
        area = labels[window] == label
        if (peaks[window] & area).any():
            outlines += [
                Outline(window[1].start + left, window[0].start + top, mask)
                for left, top, mask in _separate(
                    *(each[window] & area for each in (seen, core | peaks, peaks)), patch
                )
            ]
    return outlines


def _separate(seen: np.ndarray, core: np.ndarray, peaks: np.ndarray, patch: int) -> list[Outline]:
    """The objects of one warm area: its pieces if they account for its `core`, or else all of it as one."""
    labels, count = label_areas(seen)
    sizes, inside = (np.bincount(each.ravel(), minlength=count + 1) for each in (labels, labels[core]))
    kept = (sizes >= patch) & (inside > 0)
    kept[0] = False
    pieces = _joined([Outline.of(labels == label) for label in np.flatnonzero(kept)], seen.shape, patch)
    objects = [one for one in pieces if max(one.mask.shape) >= MIN_OBJECT * patch or one.area >= patch**2]
    reached = np.zeros_like(core)
    for one in objects:
        reached[one.window(patch)] = True
    if reached[core].mean() < MIN_EXPLAINED:
        return [Outline.of(core | kept[labels])]
    # An object of the ground's own colour shows only as a peak of heat.
    rest, _ = label_areas(core & ~reached)
    counts = np.bincount(rest[peaks], minlength=1)[1:]
    return objects + [Outline.of(rest == label) for label in np.flatnonzero(counts > 0.75 * patch**2) + 1]


def _joined(pieces: list[Outline], shape: tuple[int, ...], patch: int) -> list[Outline]:
    """With each piece that belongs to a larger one made part of it."""
    wholes: list[Outline] = []
    for piece in sorted(pieces, key=lambda one: -one.area):
        index = next((index for index, one in enumerate(wholes) if piece.belongs_to(one, patch)), None)
        if index is None:
            wholes.append(piece)
        else:
            wholes[index] = Outline.of(wholes[index].drawn(shape) | piece.drawn(shape))
    return wholes if len(wholes) == len(pieces) else _joined(wholes, shape, patch)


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

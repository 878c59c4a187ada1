"""Outlines of objects. The heat says where they are, to a patch or two, and the pixels where they end."""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from edgefsl.locating.areas import label_areas

HALO = 0.75  # the heat below which a patch is ground
CORE, CORE_OF_PEAK = 1.15, 0.75  # the heat well inside an object, or this share of a faint one's peak
SHAKE = 2  # pixels by which the empty scene's own edges may have moved
MIN_EDGE = 12  # grey levels across two pixels
EDGE_MARGIN = 1.5  # how much stronger than the ground's edges an object's must be
MAX_PLAIN_EDGE = 70  # ground that asks for stronger edges than this can hide an outline
MIN_EXPLAINED = 0.7  # the share of a core that outlines must reach, to be trusted without it


class Outline(NamedTuple):
    """An object, in the pixels of the finder's input."""

    left: int
    top: int
    mask: np.ndarray  # bool; it reaches every side of its box

    @classmethod
    def of(cls, mask: np.ndarray, left: int = 0, top: int = 0) -> "Outline":
        """Around the pixels of `mask`, with what lies between them both across and down filled in."""
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        mask = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return cls(left + int(columns[0]), top + int(rows[0]), _between(mask) & _between(mask.T).T)

    def window(self, margin: int = 0) -> tuple[slice, slice]:
        height, width = self.mask.shape
        return np.s_[
            max(self.top - margin, 0) : self.top + height + margin,
            max(self.left - margin, 0) : self.left + width + margin,
        ]


class EmptyFrame:
    """An empty frame (H, W, 3) uint8, ready to be compared with."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.planes = _planes(pixels)
        self.edges = _spread(_edges(self.planes), SHAKE).astype(np.float32)

    def new_edges(self, pixels: np.ndarray, ground: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where `pixels` has edges that this frame lacks, and where it is too busy to tell.

        Edges outlast soft shadows and uneven light, which differences of colour do not. The exposure and
        the noise are measured on `ground`, a mask of pixels that show no object.
        """
        planes, sample = _planes(pixels), np.s_[::4, ::4]
        on_ground = ground[sample]
        now, then = (each[1][sample][on_ground] + np.float32(1) for each in (planes, self.planes))
        expected = self.edges * np.float32(np.median(now / then))
        edges = _edges(planes)
        noise = np.quantile((edges[sample] - expected[sample])[on_ground], 0.99)
        limits = EDGE_MARGIN * expected + np.float32(max(MIN_EDGE, EDGE_MARGIN * noise))
        return edges > limits, limits > MAX_PLAIN_EDGE


def find_outlines(pixels: np.ndarray, empty: EmptyFrame, heat: np.ndarray) -> list[Outline]:
    """The objects of a frame (H, W, 3), from its heat (h, w), which is over 1 somewhere in each."""
    (height, width), patch = pixels.shape[:2], len(pixels) // len(heat)
    fine = _enlarging(len(heat), height) @ heat @ _enlarging(heat.shape[1], width).T
    edges, busy = empty.new_edges(pixels, fine <= max(HALO, np.sort(fine[::4, ::4], axis=None)[heat.size]))
    labels, count = label_areas(heat > HALO)
    outlines = []
    for label in range(1, count + 1):
        if (peak := heat[labels == label].max()) <= 1:
            continue
        area = _spread(labels == label, 1).repeat(patch, axis=0).repeat(patch, axis=1)
        area &= ~((labels != label) & (labels > 0)).repeat(patch, axis=0).repeat(patch, axis=1)
        rows, columns = np.flatnonzero(area.any(axis=1)), np.flatnonzero(area.any(axis=0))
        window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        warmth = fine[window] * area[window]
        core = warmth > min(CORE, CORE_OF_PEAK * peak)
        seen = (edges[window] & (warmth > HALO)) | (busy[window] & core)
        outlines += [
            Outline(int(columns[0]) + left, int(rows[0]) + top, mask)
            for left, top, mask in _separate(seen, core, patch)
        ]
    return outlines


def _separate(seen: np.ndarray, core: np.ndarray, patch: int) -> list[Outline]:
    """The objects of one warm area: its outlines if they account for its `core`, or else all of it as one."""
    labels, _ = label_areas(seen)
    sizes = np.bincount(labels.ravel())[1:]
    pieces = [Outline.of(labels == label) for label in np.flatnonzero(sizes >= 2 * patch) + 1]
    objects: list[Outline] = []
    reached = np.zeros_like(core)
    for piece in sorted(pieces, key=lambda piece: -piece.mask.size):
        if reached[piece.window()][piece.mask].mean() < 0.9:
            objects.append(piece)
            reached[piece.window(patch)] = True
    if objects and reached[core].mean() >= MIN_EXPLAINED:
        return objects
    return [Outline.of(core | (sizes >= 2 * patch)[labels - 1] & seen if len(sizes) else core)]


def _between(mask: np.ndarray) -> np.ndarray:
    """Each row, filled from its first pixel to its last."""
    columns = np.arange(mask.shape[1], dtype=np.int16)
    first, after = mask.argmax(axis=1), mask.shape[1] - mask[:, ::-1].argmax(axis=1)
    after *= mask.any(axis=1)
    return (columns >= first.astype(np.int16)[:, None]) & (columns < after.astype(np.int16)[:, None])


def _planes(pixels: np.ndarray) -> np.ndarray:
    return np.moveaxis(pixels, 2, 0).astype(np.int16, order="C")


def _edges(planes: np.ndarray) -> np.ndarray:
    """The largest step across each pixel, in any channel, (H, W)."""
    edges = np.zeros(planes.shape[1:], np.int16)
    edges[1:-1] = np.abs(planes[:, 2:] - planes[:, :-2]).max(axis=0)
    np.maximum(edges[:, 1:-1], np.abs(planes[..., 2:] - planes[..., :-2]).max(axis=0), out=edges[:, 1:-1])
    return edges


def _spread(values: np.ndarray, reach: int) -> np.ndarray:
    """The maximum within `reach` of each element."""
    for _ in range(2):
        padded = np.pad(values, ((reach, reach), (0, 0)))
        values = reduce(np.maximum, (padded[i : i + len(values)] for i in range(2 * reach + 1))).T
    return values


@lru_cache(maxsize=16)
def _enlarging(cells: int, length: int) -> np.ndarray:
    """The matrix (length, cells) of linear interpolation between the cells' centres."""
    places = ((np.arange(length) + 0.5) * cells / length - 0.5).clip(0, cells - 1)
    return (1 - np.abs(places[:, None] - np.arange(cells))).clip(0).astype(np.float32)

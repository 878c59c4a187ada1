"""Which pixels of a frame differ from the empty scene, by more than light, shake and noise explain."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

BLOCK = 2  # pixels a side that are averaged; all that follows counts blocks
MIN_STEP = 12  # grey levels, of a colour or an edge
LINE = 1.5  # times the usual allowance for edges: the empty scene has a line here
STARK = 1.5  # times the least difference of colour that counts: no shadow or stain gives this
GAINS = (0.35, 2)  # the changes of exposure that are believed
CLIPPED = 250
DARKEST_SHADOW = 0.5  # of the light
MARGIN = 1.3  # over the 99th percentile of the ground


class Differences(NamedTuple):
    """Masks of blocks."""

    seen: np.ndarray  # another colour, a new edge, or lost texture
    edges: np.ndarray  # the new edges
    stark: np.ndarray  # new edges of a colour far from the ground's


class BlockImage:
    """A frame (H, W, 3) uint8, ready to be compared."""

    def __init__(self, pixels: np.ndarray) -> None:
        planes = np.moveaxis(pixels, 2, 0).astype(np.int16, order="C")
        rows = planes[:, ::BLOCK] + planes[:, 1::BLOCK]
        self.colours = (rows[..., ::BLOCK] + rows[..., 1::BLOCK]) * np.float32(1 / BLOCK**2)
        self.edges = _edges(self.colours)
        self.texture = around(self.edges, np.add) / 9

    def compare(self, empty: "BlockImage", ground: np.ndarray) -> Differences | None:
        """The exposure and the noise are measured on `ground`, the blocks least likely to show an object.

        None if even those are not the empty scene in some light.
        """
        spots = np.flatnonzero(ground)[::3]
        # A clipped channel says nothing about the light, unless all of them are.
        weights = (self.colours < CLIPPED) + np.float32(1e-3)
        ratios = (weights * (self.colours + 1)).sum(axis=0) / (weights * (empty.colours + 1)).sum(axis=0)
        gain = _quantile(ratios.take(spots), 0.5).clip(*GAINS)
        is_clipped = self.colours.min(axis=0) >= CLIPPED
        lit = np.where(is_clipped, gain, ratios.clip(max(DARKEST_SHADOW * gain, GAINS[0]), gain))
        colour = np.abs(self.colours - np.minimum(lit * empty.colours, 255)).max(axis=0)
        colour /= MIN_STEP + gain * empty.texture / 2
        if (usual := _quantile(colour.take(spots), 0.5)) > STARK:
            return None
        spots = spots[colour.take(spots) < STARK + 3 * usual]  # the others lie on an object after all
        # Shake moves the empty scene's own edges, so more is allowed near them.
        allowed = MIN_STEP + gain * around(empty.edges, np.maximum)
        cues = (
            colour,
            self.edges / allowed,
            weights.min(axis=0) * lit * empty.texture / (2 * self.texture + MIN_STEP / 4),
        )
        colour, edge, smooth = (cue / max(1, MARGIN * _quantile(cue.take(spots), 0.99)) for cue in cues)
        seen = (colour > 1) | (edge > 1) | (smooth > 1)
        # Those edges would cut an object in two, so narrow gaps along them are closed.
        wider = around(around(seen, np.maximum), np.maximum)
        is_line = allowed > LINE * _quantile(allowed.take(spots), 0.5)
        seen |= around(around(wider, np.minimum), np.minimum) & is_line
        return Differences(seen, edge > 1, (colour > STARK) & (edge > 1))


def around(values: np.ndarray, combine: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Each element combined with its eight neighbours. The border is repeated."""
    values = np.concatenate([values[:1], values, values[-1:]])
    values = combine(combine(values[:-2], values[1:-1]), values[2:])
    values = np.concatenate([values[:, :1], values, values[:, -1:]], axis=1)
    return combine(combine(values[:, :-2], values[:, 1:-1]), values[:, 2:])


def _edges(colours: np.ndarray) -> np.ndarray:
    """The largest step from each block to one beside it, in any channel."""
    edges = np.zeros(colours.shape[1:], np.float32)
    for before, after in (np.s_[..., :-1, :], np.s_[..., 1:, :]), (np.s_[..., :-1], np.s_[..., 1:]):
        steps = np.abs(colours[after] - colours[before]).max(axis=0)
        for side in edges[before], edges[after]:
            np.maximum(side, steps, out=side)
    return edges


def _quantile(values: np.ndarray, share: float) -> np.float32:
    rank = int(share * len(values))
    return np.partition(values, rank)[rank]  # a tenth of np.quantile's time

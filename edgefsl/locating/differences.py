"""Which pixels of a frame differ from the empty scene, by more than light, shake and noise explain."""

from collections.abc import Callable

import numpy as np

BLOCK = 2  # pixels a side that are averaged; all that follows counts blocks
MIN_STEP = 12  # grey levels, of a colour or an edge
LINE = 1.5  # times the usual allowance for edges: the empty scene has a line here
CLIPPED = 250
DARKEST_SHADOW = 0.5  # of the light
MARGIN = 1.3  # over the 99th percentile of the ground


class Sample:
    """A frame (H, W, 3) uint8, ready to be compared."""

    def __init__(self, pixels: np.ndarray) -> None:
        planes = np.moveaxis(pixels, 2, 0).astype(np.int16, order="C")
        rows = planes[:, ::BLOCK] + planes[:, 1::BLOCK]
        self.colours = (rows[..., ::BLOCK] + rows[..., 1::BLOCK]) * np.float32(1 / BLOCK**2)
        self.light = self.colours.sum(axis=0) + 3  # never zero
        self.edges = _edges(self.colours)
        self.texture = around(self.edges, np.add) / 9

    def differs_from(self, empty: "Sample", ground: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The blocks with another colour, a new edge, or less texture than `empty`; and the new edges.

        The exposure and the noise are measured on `ground`, a mask of blocks that show no object.
        """
        spots = np.flatnonzero(ground)[::3]
        ratios = self.light / empty.light
        gain = _quantile(ratios.take(spots), 0.5)
        is_clipped = self.colours.max(axis=0) > CLIPPED
        lit = np.where(is_clipped, gain, ratios.clip(DARKEST_SHADOW * gain, gain))
        colour = np.abs(self.colours - np.minimum(lit * empty.colours, 255)).max(axis=0)
        # Shake moves the empty scene's own edges, so more is allowed near them.
        allowed = MIN_STEP + gain * around(empty.edges, np.maximum)
        cues = (
            colour / (MIN_STEP + gain * empty.texture / 2),
            self.edges / allowed,
            ~is_clipped * lit * empty.texture / (2 * self.texture + MIN_STEP / 4),
        )
        coloured, edges, smooth = (cue > max(1, MARGIN * _quantile(cue.take(spots), 0.99)) for cue in cues)
        seen = coloured | edges | smooth
        # Those edges would cut an object in two, so narrow gaps along them are closed.
        wider = around(around(seen, np.maximum), np.maximum)
        is_line = allowed > LINE * _quantile(allowed.take(spots), 0.5)
        return seen | (around(around(wider, np.minimum), np.minimum) & is_line), edges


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

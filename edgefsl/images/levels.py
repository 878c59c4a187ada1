"""Bringing deep images, of more than 8 bits, down to 8 on one scale for all of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

TOPS = (1, 255, 1023, 4095, 65535)  # floating point, then 8, 10, 12 and 16 bits
NARROW_BAND = 0.3  # of the bit depth's range; thermal cameras fill a few per cent of theirs
NARROW_BAND_IN_A_MIX = 0.03  # beside 8-bit images, only a band that would otherwise be a flat grey
HEADROOM = 0.25  # of the band, on each side, for queries that are darker or brighter than any example
OUTLIERS = 0.001  # the share of an image left out at each end
STUCK_PIXELS = 0.01  # the largest share at exactly 0 or 65535 that is taken for a sensor's fault
SAMPLED_PIXELS = 100_000


class Extent(NamedTuple):
    """The range of one image's values."""

    darkest: float
    median: float
    brightest: float

    @property
    def is_full_range(self) -> bool:
        return self.brightest > TOPS[-2]


class Levels(NamedTuple):
    """The values that stand for black and white."""

    black: float
    white: float
    dimmest: float  # the brightest value of the darkest image that they were chosen for

    def suit(self, extent: Extent) -> bool:
        """False for an image on another scale altogether, which would come out all white or all black."""
        span = self.white - self.black
        fewer_bits = TOPS[1] < extent.brightest <= min(self.white / 16, self.dimmest / 4)
        return self.black - span <= extent.median <= self.white + span and not fewer_bits

    def __str__(self) -> str:
        return f"{self.black:g} to {self.white:g}"


def has_alpha(samples: np.ndarray) -> bool:
    return samples.shape[2] in (2, 4)


def measure_extent(samples: np.ndarray) -> Extent:
    """The extent of deep `samples` (H, W, C). Take it before resizing, which smears a dead pixel."""
    step = 1 + int(math.sqrt(samples.shape[0] * samples.shape[1] / SAMPLED_PIXELS))
    values = samples[::step, ::step]
    if has_alpha(samples):
        values = values[values[..., -1] > 0][:, :-1]
    stuck = (values == 0) | (values == TOPS[-1])
    if stuck.sum() < STUCK_PIXELS * stuck.size * step:  # a column of them counts `step` times over
        values = values[~stuck]
    if not values.size:
        return Extent(0, 0, 0)
    return Extent(*np.quantile(values.astype(float), [OUTLIERS, 0.5, 1 - OUTLIERS]).tolist())


def sensor_levels(extents: Sequence[Extent]) -> Levels:
    """The full range of the bit depth that holds these images, which gives back their 8-bit originals."""
    return _choose(extents, narrow=0)


def levels_for_examples(extents: Sequence[Extent | None]) -> Levels | None:
    """`sensor_levels`, or the narrow band of them that the images fill. An 8-bit one has no extent."""
    deep = [extent for extent in extents if extent]
    if not deep:
        return None
    return _choose(deep, NARROW_BAND if len(deep) == len(extents) else NARROW_BAND_IN_A_MIX)


def _choose(extents: Sequence[Extent], narrow: float) -> Levels:
    lows, _, highs = zip(*extents, strict=True)
    low, high = min(lows), max(highs)
    top = next((top for top in TOPS if 0 <= low <= high <= top), None)
    if top and not 0 < high - low < narrow * top:
        return Levels(0, top, min(highs))
    margin = HEADROOM * (high - low) or 1
    return Levels(low - margin, high + margin, min(highs))


def to_8_bits(samples: np.ndarray, levels: Levels) -> np.ndarray:
    """Scale deep `samples` (H, W, C), whose colour is premultiplied by any alpha, onto a white ground."""
    colour, alpha = (samples[..., :-1], samples[..., -1:]) if has_alpha(samples) else (samples, 1.0)
    scaled = (colour - levels.black * alpha) / (levels.white - levels.black) + (1 - alpha)
    return np.rint(scaled.clip(0, 1) * 255).astype(np.uint8)

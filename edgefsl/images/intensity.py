"""Mapping images of more than 8 bits a sample to the network's 8, through an intensity window."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgefsl.images.arrays import STRIP_ROWS

TOPS = (1, 255, 1023, 4095, 65535)  # floating point, then 8, 10, 12 and 16 bits
NARROW_BAND = 0.3  # of the bit depth's range; thermal cameras fill a few per cent of theirs
FLAT_BAND = 0.03  # of that range: such a band is a flat grey unless it is stretched
HEADROOM = 0.25  # of the band, on each side, for queries that are darker or brighter than any example
OUTLIERS = 0.001  # the share of an image, at each end, that counts only where it forms a spot
STUCK_PIXELS = 0.01  # the largest share at exactly 0 or 65535 that is taken for a sensor's fault
SAMPLED_PIXELS = 100_000
MAX_CLIPPED = 0.1  # the share of a query that may lie outside the window
MAX_DARKER = 1.5  # than the darkest example: past that, a query that fits in fewer bits has another scale
MAX_BRIGHTER = 1.5  # than the brightest 8-bit example: past that, a query has more bits than its values show


class IntensityStatistics(NamedTuple):
    """The range of one image's values, without faulty pixels."""

    darkest: float
    median: float
    brightest: float


class IntensityWindow(NamedTuple):
    """The values that stand for black and white."""

    black: float
    white: float
    dimmest: float  # the brightest value of the darkest image that the window was chosen for

    @property
    def is_stretched(self) -> bool:
        return self.black != 0 or self.white not in TOPS

    def check(self, samples: np.ndarray, statistics: IntensityStatistics) -> None:
        """Raise ValueError for an image that the window would turn largely black or white."""
        values = _sampled_values(samples)
        clipped = np.count_nonzero((values < self.black) | (values > self.white)) / max(values.size, 1)
        headroom = self.is_stretched * (self.white - self.black) * HEADROOM / (1 + 2 * HEADROOM)
        in_band = self.black + headroom / 2 <= statistics.median <= self.white - headroom / 2
        darker = statistics.darkest < statistics.brightest <= self.dimmest / MAX_DARKER
        fewer_bits = darker and 0 < statistics.brightest <= self.white / 4
        if clipped > MAX_CLIPPED or not in_band or fewer_bits:
            raise ValueError(
                f"its values, {statistics.darkest:g} to {statistics.brightest:g}, are on another scale than "
                f"the examples', {self}: convert it, or add examples like it"
            )

    def hides(self, statistics: IntensityStatistics) -> bool:
        """Whether some spot lies so far outside the window that it would pass for a milder one."""
        margin = HEADROOM * (self.white - self.black)
        return statistics.darkest < self.black - margin or statistics.brightest > self.white + margin

    def __str__(self) -> str:
        return f"{self.black:g} to {self.white:g}"


def measure(samples: np.ndarray) -> IntensityStatistics:
    """The statistics of `samples` (H, W, C). A small hot spot counts; dead or stuck pixels do not."""
    if samples.dtype.kind == "f" and not np.isfinite(samples).all():
        raise ValueError("some of its values are NaN or infinite")
    values = _sampled_values(samples)
    if not values.size:
        return IntensityStatistics(0, 0, 0)
    darkest, median, brightest = np.quantile(values.astype(float), [OUTLIERS, 0.5, 1 - OUTLIERS]).tolist()
    if min(samples.shape[:2]) >= 3 and not _has_alpha(samples):
        least, greatest = samples.min(), samples.max()
        for top in range(0, len(samples) - 2, STRIP_ROWS):
            strip = samples[top : top + STRIP_ROWS + 2]
            coldest, hottest = _over_3x3(np.maximum, strip), _over_3x3(np.minimum, strip)
            darkest = min(darkest, float(coldest.min(where=coldest != 0, initial=greatest)))
            brightest = max(brightest, float(hottest.max(where=hottest != TOPS[-1], initial=least)))
    return IntensityStatistics(darkest, median, brightest)


def depth_window(statistics: IntensityStatistics, is_float: bool, brightest_example: int) -> IntensityWindow:
    """The whole range of one image's own bit depth, which gives back an 8-bit original.

    A dark image fits in fewer bits than it has. The brightest value of some 8-bit examples tells those apart.
    """
    excess = max(255 / (MAX_BRIGHTER * max(brightest_example, 1)), 1)
    possible = TOPS if is_float else TOPS[1:]
    tops = [top for top in possible if statistics.darkest >= 0 and statistics.brightest <= top]
    if not tops:
        return _stretched(statistics.darkest, statistics.brightest, statistics.brightest)
    top = next((top for top in tops if statistics.brightest * excess <= top), tops[-1])
    return IntensityWindow(0, top, statistics.brightest)


def choose_window(images: Sequence[IntensityStatistics | None]) -> IntensityWindow | None:
    """One window for a set of images: their bit depth's range, or the narrow band of it that they fill.

    None stands for an 8-bit image. Beside those, only a band that would otherwise be flat is stretched.
    """
    measured = [statistics for statistics in images if statistics]
    if not measured:
        return None
    lows, _, highs = zip(*measured, strict=True)
    low, high = min(lows), max(highs)
    narrow = NARROW_BAND if len(measured) == len(images) else FLAT_BAND
    top = next((top for top in TOPS if 0 <= low <= high <= top), None)
    if top and not 0 < high - low < narrow * top:
        return IntensityWindow(0, top, min(highs))
    return _stretched(low, high, min(highs))


def to_8_bits(samples: np.ndarray, window: IntensityWindow) -> np.ndarray:
    """Map `samples` (H, W, C) through `window`. Any alpha has 16 bits, and keeps its own scale."""
    result = np.empty(samples.shape, np.uint8)
    colours = slice(-1 if _has_alpha(samples) else None)
    for top in range(0, len(samples), STRIP_ROWS):
        rows = slice(top, top + STRIP_ROWS)
        result[rows, :, colours] = _scaled(samples[rows, :, colours], window.black, window.white)
        if _has_alpha(samples):
            result[rows, :, -1] = _scaled(samples[rows, :, -1], 0, TOPS[-1])
    return result


def _scaled(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = np.subtract(samples, black, dtype=np.result_type(samples, np.float32))
    scaled *= 255 / (white - black)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled)


def _stretched(low: float, high: float, dimmest: float) -> IntensityWindow:
    margin = HEADROOM * (high - low) or 1
    return IntensityWindow(low - margin, high + margin, dimmest)


def _has_alpha(samples: np.ndarray) -> bool:
    return samples.shape[2] in (2, 4)


def _sampled_values(samples: np.ndarray) -> np.ndarray:
    """The values on a grid of visible pixels, without the few that are stuck."""
    step = 1 + int(math.sqrt(samples.shape[0] * samples.shape[1] / SAMPLED_PIXELS))
    values = samples[::step, ::step]
    if _has_alpha(samples):
        values = values[values[..., -1] > 0][:, :-1]
    stuck = (values == 0) | (values == TOPS[-1])
    is_fault = stuck.sum() < STUCK_PIXELS * stuck.size * step  # a column of them counts `step` times over
    return values[~stuck] if is_fault else values


def _over_3x3(extreme: np.ufunc, samples: np.ndarray) -> np.ndarray:
    """The least or the greatest value of each 3×3 neighbourhood."""
    rows = extreme(extreme(samples[:-2], samples[1:-1]), samples[2:])
    return extreme(extreme(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])

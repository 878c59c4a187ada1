"""Turning night frames grey, though they are tinted, noisy or captioned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgefsl.inference.scene import NetworkInput
from edgefsl.locating.crop import in_grey
from edgefsl.support.example import rows_of
from edgefsl.support.support_set import SupportSet

MAX_NIGHT_COLOUR = 2.0  # grey levels; most photos by day have 5 to 50
MAX_TINT = 0.2  # between channels, as a share of the brightness; plain water or wood has more
CAPTION_SHARE = 0.1  # of a frame


@dataclass
class NightFilter:
    """Turns a query grey where its faint colour would only mislead. Any other is left as it is."""

    support: SupportSet

    def __call__(self, ready: NetworkInput) -> NetworkInput:
        appearance = ready.info.appearance
        if appearance.grey or appearance.flat:
            return ready
        colour = _colourfulness(ready.thumbnail)
        if colour >= MAX_NIGHT_COLOUR or 2 * colour >= self._least_colour:
            return ready
        info = ready.info._replace(appearance=appearance._replace(grey=True))
        return NetworkInput(in_grey(ready.pixels), in_grey(ready.thumbnail), info)

    @cached_property
    def _least_colour(self) -> float:
        """Of the examples in colour. Where one has hardly any, a query like it is no night frame."""
        in_colour = np.array([not row.info.appearance.grey for row in rows_of(self.support.examples)], bool)
        return min(map(_colourfulness, np.asarray(self.support.features.thumbnails)[in_colour]), default=0)


def _colourfulness(thumbnail: np.ndarray) -> float:
    """How far nearly all of a thumbnail lies from shades of one faint tint. Infinite for a strong tint."""
    cells = thumbnail.reshape(-1, 3).T.astype(np.float32, order="C")
    brightness, count = np.maximum(cells.sum(axis=0) / 3, 1), cells.shape[1]
    tint = np.sort(cells / brightness)[:, count // 2, None]
    if tint.max() - tint.min() > MAX_TINT:
        return np.inf
    return float(np.sort(np.abs(cells - tint * brightness).max(axis=0))[-int(CAPTION_SHARE * count)])

"""Making queries grey: those of grey examples, and night frames that are tinted, noisy or captioned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgefsl.images import NetworkInput
from edgefsl.solvers.features import thumbnails_of
from edgefsl.support.support_set import SupportSet

MAX_NIGHT_COLOUR = 2.0  # grey levels; most photos by day have 5 to 50
MAX_TINT = 0.2  # between channels, as a share of the brightness; plain water or wood has more
CAPTION_SHARE = 0.1  # of a frame


@dataclass
class GreyFilter:
    """Turns a query grey where its colour would only mislead. Any other is left as it is."""

    support: SupportSet

    def __call__(self, ready: NetworkInput) -> NetworkInput:
        form = self.support.framing.form
        if ready.appearance.grey or (form and form.all_grey):
            return ready.in_grey()
        colour = _colourfulness(thumbnails_of(ready.pixels[None])[0])
        is_night = not ready.appearance.flat and colour < MAX_NIGHT_COLOUR and 2 * colour < self._least_colour
        return ready.in_grey() if is_night else ready

    @cached_property
    def _least_colour(self) -> float:
        """Of the examples in colour. Where one has hardly any, a query like it is no night frame."""
        thumbnails = self.support.features.thumbnails
        if thumbnails is None:
            return 0
        in_colour = [bool(one.appearance and not one.appearance.grey) for one in self.support.examples]
        return min(map(_colourfulness, thumbnails[in_colour]), default=0)


def _colourfulness(thumbnail: np.ndarray) -> float:
    """How far nearly all of a thumbnail lies from shades of one faint tint. Infinite for a strong tint."""
    cells = thumbnail.reshape(-1, 3).T.astype(np.float32, order="C")
    brightness, count = np.maximum(cells.sum(axis=0) / 3, 1), cells.shape[1]
    tint = np.sort(cells / brightness)[:, count // 2, None]
    if tint.max() - tint.min() > MAX_TINT:
        return np.inf
    return float(np.sort(np.abs(cells - tint * brightness).max(axis=0))[-int(CAPTION_SHARE * count)])

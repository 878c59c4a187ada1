"""The image check: whether an image is too unlike the examples to be judged by its features.

A covered lens or a blurred part has features like any other image, and they can pass for a good part's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgefsl.images.intensity import HEADROOM, IntensityWindow
from edgefsl.locating.crop import IGNORED_GREY, Crop
from edgefsl.solvers.features import THUMBNAIL_SIDE

# In grey levels
MAX_GREY_CHROMA = 4  # the difference between channels that video coding leaves in a grey frame
MAX_FLAT_RANGE = 16
BLANK_CONTRAST = 2.0  # an image with less contrast is blank
MAX_COLOUR_DIFFERENCE = 30.0  # between a blank image and a blank example that it matches
MAX_COLOUR_DIFFERENCE_AT_BLACK = 10.0  # a dark scene is not a covered lens
MAX_TINT = 20.0  # between the channels of that difference: a grey frame is not blue water

MAX_RATIO = 2.0  # when inspecting: of brightness, contrast or sharpness to an example's
MAX_MEDIAN_SHIFT = 0.05  # of the band of values that thermal examples fill
CAPTION_SHARE = 1 / 8  # of the height, at the top and at the bottom, where a camera may write its caption
SAMPLE_STEP = 4  # rows and columns are sampled for speed


class Appearance(NamedTuple):
    """Measurements of the network's input for one image, in grey levels."""

    grey: bool
    flat: bool  # nearly one value throughout
    brightest: int
    clipped: bool  # a spot lies far outside the intensity window
    red: float  # the channels' means
    green: float
    blue: float
    contrast: float  # the thumbnail's standard deviation, less any vignette
    sharpness: float  # the strength of fine detail, in the direction that has less
    low: float  # the thumbnail's least, median and greatest value
    median: float
    high: float

    @classmethod
    def of(cls, pixels: np.ndarray, thumbnail: np.ndarray, crop: Crop) -> "Appearance":
        """Measure the pooled graph's input (S, S, 3) for `crop`, and its thumbnail (16, 16, 3)."""
        brightest, window = int(pixels.max()), crop.window
        cells = _without_captions(thumbnail).reshape(-1, 3).astype(float)
        colour = cells.sum(axis=0) / len(cells)
        variances = np.square(cells - colour).sum(axis=0) - np.square(_VIGNETTE @ cells)
        levels = np.sort(thumbnail, axis=None, kind="stable")
        red, green, blue = colour.tolist()
        low, median, high = levels[[0, len(levels) // 2, -1]].tolist()
        channel = int(colour.argmax())  # under a red light, the others are black
        return cls(
            grey=_is_grey(pixels[:: 2 * SAMPLE_STEP, :: 2 * SAMPLE_STEP]) and _is_grey(pixels),
            flat=high - low <= MAX_FLAT_RANGE and brightest - int(pixels.min()) <= MAX_FLAT_RANGE,
            brightest=brightest,
            clipped=bool(window and crop.image.is_high_bit_depth and window.hides(crop.decoded.statistics)),
            red=red,
            green=green,
            blue=blue,
            contrast=float(max(variances.max(), 0) / len(cells)) ** 0.5,
            sharpness=_sharpness(_without_captions(pixels)[..., channel], bool(crop.ignored)),
            low=low,
            median=median,
            high=high,
        )

    @classmethod
    def from_row(cls, row: Sequence[float]) -> "Appearance":
        """From the numbers that it was saved as. Raises ValueError or TypeError for the wrong count."""
        grey, flat, brightest, clipped, *levels = row
        return cls(bool(grey), bool(flat), int(brightest), bool(clipped), *map(float, levels))

    @property
    def brightness(self) -> float:
        return (self.red + self.green + self.blue) / 3 + 1  # never 0, since it is divided by


class Flaw(NamedTuple):
    reason: str
    foreign: bool  # the image shows something that no example does, so `reject` makes it unknown


class ImageCheck:
    """Compares an image's appearance with the examples'.

    Args:
        examples: The appearance of every example, the empty scene's too.
        window: The examples' intensity window, if they have more than 8 bits.
        strict: Also check brightness, contrast and sharpness. That suits inspection, where the camera and
            the light are fixed.
    """

    def __init__(self, examples: Sequence[Appearance], window: IntensityWindow | None, strict: bool) -> None:
        self._strict = strict and bool(examples)
        self._medians = [one.median for one in examples] if window and window.is_stretched else []
        blanks = [(one.red, one.green, one.blue) for one in examples if one.contrast < 2 * BLANK_CONTRAST]
        self._blank_colours = np.reshape(blanks, (-1, 3))
        self._measures = np.array([(one.brightness, one.contrast, one.sharpness) for one in examples]).T

    def flaw(self, appearance: Appearance) -> Flaw | None:
        """What is wrong with an image, if anything."""
        if appearance.clipped:
            return Flaw("a spot lies far outside the examples' range of values", True)
        if appearance.contrast < BLANK_CONTRAST and not self._matches_blank_example(appearance):
            return Flaw("the image is blank: is the lens covered, or the light off?", True)
        reason = self._thermal_shift(appearance) or (self._strict and self._camera_fault(appearance))
        return Flaw(reason, False) if reason else None

    def _matches_blank_example(self, image: Appearance) -> bool:
        colour = image.red, image.green, image.blue
        differences = self._blank_colours - colour
        limit = min(MAX_COLOUR_DIFFERENCE, MAX_COLOUR_DIFFERENCE_AT_BLACK + max(colour))
        is_near = np.abs(differences).max(axis=1) <= limit
        return bool((is_near & (np.ptp(differences, axis=1) <= MAX_TINT)).any())

    def _thermal_shift(self, image: Appearance) -> str | None:
        """For a stretched window: the image leaves the examples' band, and its median is beyond theirs."""
        if not self._medians:
            return None
        band = 255 / (1 + 2 * HEADROOM)
        lowest, margin = HEADROOM * band, MAX_MEDIAN_SHIFT * band
        if image.low < lowest and image.median < min(self._medians) - margin:
            return "the image's values are lower than every example's"
        if image.high > lowest + band and image.median > max(self._medians) + margin:
            return "the image's values are higher than every example's"
        return None

    def _camera_fault(self, image: Appearance) -> str | None:
        """Narrow the examples down to those that the image resembles, one measure at a time.

        More contrast or sharpness than the examples have is no fault: a defect or an object adds both.
        """
        brightness, contrast, sharpness = self._measures
        gain = image.brightness / brightness
        alike = (gain >= 1 / MAX_RATIO) & (gain <= MAX_RATIO)
        if not alike.any():
            if image.brightness < np.median(brightness):
                return "the image is much darker than the examples: is the light off, or the lens covered?"
            return "the image is much brighter than the examples: is there glare?"
        alike &= ~_far_below(image.contrast, gain * contrast)
        if not alike.any():
            return (
                "the image has much less contrast than the examples: is the lens covered, or is there glare?"
            )
        # A plain example, such as an empty belt, says nothing about how sharp a part should be.
        as_detailed = alike & ~_far_below(gain * contrast, image.contrast)
        if _far_below(image.sharpness, gain * sharpness)[as_detailed if as_detailed.any() else alike].all():
            return "the image is much less sharp than the examples: is the lens out of focus, or dirty?"
        return None


def _far_below(value: np.ndarray | float, reference: np.ndarray | float) -> np.ndarray:
    """By a factor, and by more than the one grey level that rounding and compression can remove."""
    return np.less(value, np.minimum(reference / MAX_RATIO, reference - 1))


def _without_captions(image: np.ndarray) -> np.ndarray:
    margin = int(CAPTION_SHARE * len(image))
    return image[margin : len(image) - margin]


def _is_grey(pixels: np.ndarray) -> bool:
    red, green, blue = pixels.transpose(2, 0, 1).astype(np.int16, order="C")
    return bool(max(np.abs(red - green).max(), np.abs(blue - green).max()) <= MAX_GREY_CHROMA)


def _sharpness(plane: np.ndarray, has_ignored_areas: bool) -> float:
    """The RMS second difference, along rows or along columns: motion blurs one direction alone.

    It spans two pixels each way, since finer detail is mostly noise. White noise scores its own deviation.
    """
    energies = []
    for sampled in (plane[::SAMPLE_STEP].T, plane[:, ::SAMPLE_STEP]):
        lines = sampled.astype(np.float32, order="C")
        if has_ignored_areas:  # their painted edges stay sharp when the lens does not
            lines[lines == IGNORED_GREY] = np.nan
        differences = (lines[4:] + lines[:-4] - 2 * lines[2:-2]).ravel()
        if has_ignored_areas:
            differences = differences[~np.isnan(differences)]
        energies.append(float(differences @ differences) / max(6 * len(differences), 1))
    return min(energies) ** 0.5


def _vignette() -> np.ndarray:
    """The squared distance of a thumbnail's cells from its centre, with a mean of 0 and a length of 1."""
    offsets = np.indices((THUMBNAIL_SIDE, THUMBNAIL_SIDE)) - (THUMBNAIL_SIDE - 1) / 2
    radii = _without_captions(np.square(offsets).sum(axis=0)).ravel()
    return (radii - radii.mean()) / np.linalg.norm(radii - radii.mean())


_VIGNETTE = _vignette()

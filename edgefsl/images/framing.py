"""Bringing an image into the form of a classifier's examples: their region, intensity window and colour."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgefsl.images.decoded import DecodedImage, Region
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.intensity import FLAT_BAND, IntensityWindow
from edgefsl.images.resize import Size
from edgefsl.images.sources import Source, blaming, named, read_image

ASPECT_TOLERANCE = 0.01  # 1920×1080, 1920×1088 and 854×480 all show the same scene
MAX_GREY_CHROMA = 4  # the difference between channels that video coding leaves in a grey frame
MAX_FLAT_RANGE = 16
GRID_STEP = 8
MIN_SCENE_BAND = 64  # raw values; an image that spans fewer is blank in any window


class Appearance(NamedTuple):
    """Plain facts about the network's input for one image."""

    grey: bool
    flat: bool  # nearly one value throughout, as from a covered lens
    brightest: int
    clipped: bool = False  # a spot lies far outside the intensity window

    @classmethod
    def of(cls, pixels: np.ndarray, clipped: bool = False) -> "Appearance":
        grid = pixels[::GRID_STEP, ::GRID_STEP]  # settles most images at a fraction of the cost
        darkest, brightest = int(pixels.min()), int(pixels.max())
        return cls(
            _is_grey(grid) and _is_grey(pixels), brightest - darkest <= MAX_FLAT_RANGE, brightest, clipped
        )


class ExampleForm(NamedTuple):
    """What a classifier's examples have in common, and its queries must be given or checked for."""

    all_grey: bool
    any_8_bit: bool
    brightest: int


@dataclass(frozen=True)
class Framing:
    """How images are cropped and mapped to 8 bits. The default leaves them whole."""

    roi: Region | None = None
    frame_size: Size | None = None  # of the frames that `roi` counts pixels of; None takes it for any frame
    window: IntensityWindow | None = None  # None maps each high-bit-depth image by its own bit depth
    form: ExampleForm | None = None  # given when reading queries

    def read(
        self, source: Source, wanted: int | Size | None = None, max_pixels: int = MAX_PIXELS
    ) -> DecodedImage:
        """Decode and crop an image that will be resized to `wanted`, or raise ImageError."""
        source = named(source)
        with blaming(source.name):
            image = self.crop(read_image(source, None if self.roi else wanted, max_pixels))
            self.window_for(image)
            return image

    def crop(self, image: DecodedImage) -> DecodedImage:
        """The region of interest, scaled to this image's size. Raises ValueError for another aspect."""
        if self.roi is None or image.region:
            return image
        (width, height), frame = image.size, self.frame_size or image.size
        if abs(width * frame[1] / (height * frame[0]) - 1) > ASPECT_TOLERANCE:
            raise ValueError(
                f"it is {width}×{height}, and the roi {self.roi} belongs to frames of {frame[0]}×{frame[1]}: "
                "use images of that shape, at any size"
            )
        self.roi.box_within(frame)
        return image.cropped(self.roi.scaled(frame, image.size))

    def window_for(self, image: DecodedImage) -> IntensityWindow | None:
        """The window for a cropped image. Raises ValueError for a query on another scale."""
        if not image.is_high_bit_depth:
            if not self.takes_8_bits:
                raise ValueError(f"it has 8 bits, and the examples hold values of {self.window}: pass those")
            return None
        statistics = image.statistics
        if self.form is None:
            return self.window or image.own_window()
        if self.window:
            self.window.check(np.asarray(image.pixels), statistics)
            return self.window
        window = image.own_window(self.form.brightest)
        band = statistics.brightest - statistics.darkest
        if MIN_SCENE_BAND < band < FLAT_BAND * window.white <= statistics.darkest:
            raise ValueError(
                f"its values, {statistics.darkest:g} to {statistics.brightest:g}, would be a flat grey "
                "beside 8-bit examples: enroll examples from the same camera"
            )
        return window

    @property
    def takes_8_bits(self) -> bool:
        """False for queries, if all the examples are raw values in a narrow band, such as thermal ones."""
        return not (self.form and self.window and self.window.is_stretched and not self.form.any_8_bit)


def _is_grey(pixels: np.ndarray) -> bool:
    red, green, blue = np.moveaxis(pixels, 2, 0).astype(np.int16, order="C")
    return bool(max(np.abs(red - green).max(), np.abs(blue - green).max()) <= MAX_GREY_CHROMA)

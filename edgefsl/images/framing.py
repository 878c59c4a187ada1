"""Bringing an image into the form of a classifier's examples: their region, intensity window and colour."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgefsl.images.decoded import DecodedImage, Region
from edgefsl.images.decoding import MAX_PIXELS
from edgefsl.images.intensity import FLAT_BAND, IntensityWindow
from edgefsl.images.resize import Size
from edgefsl.images.sources import Source, errors_named, named, read_image

ASPECT_TOLERANCE = 0.01  # 1920×1080, 1920×1088 and 854×480 all show the same scene
MIN_SCENE_BAND = 64  # raw values; an image that spans fewer is blank in any window


class ExampleForm(NamedTuple):
    """What a classifier's examples have in common, and its queries must be given or checked for."""

    all_grey: bool
    any_8_bit: bool
    brightest: int


@dataclass(frozen=True)
class Framing:
    """How images are cropped and mapped to 8 bits. The default leaves them whole."""

    roi: Region | None = None
    frame_size: Size | None = None  # of the frames that regions count pixels of; None takes any frame
    window: IntensityWindow | None = None  # None maps each high-bit-depth image by its own bit depth
    form: ExampleForm | None = None  # given when reading queries

    def read(
        self, source: Source, wanted: int | Size | None = None, max_pixels: int = MAX_PIXELS
    ) -> DecodedImage:
        """Decode and crop an image that will be resized to `wanted`, or raise ImageError."""
        source = named(source)
        with errors_named(source.name):
            image = read_image(source, None if self.roi else wanted, max_pixels)
            if self.roi and not image.region:
                image = image.cropped(self.scaled(self.roi, image.size))
            self.window_for(image)
            return image

    def scaled(self, region: Region, size: Size) -> Region:
        """A region of the saved frame, in an image of `size`. Raises ValueError for another shape."""
        frame = self.frame_size or size
        if not same_shape(size, frame):
            raise ValueError(
                "it is {}×{}, but the regions were drawn on frames of {}×{}: ".format(*size, *frame)
                + "use images of that shape, at any size"
            )
        region.box_within(frame)
        return region.scaled(frame, size)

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


def same_shape(first: Size, second: Size) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= ASPECT_TOLERANCE

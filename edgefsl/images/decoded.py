"""A decoded image, and its way to the network's input."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xxhash
from PIL import Image

from edgefsl.bundle import Preprocessing
from edgefsl.errors import InputError
from edgefsl.images.arrays import Pixels, size_of, to_image
from edgefsl.images.colour import flat_strips, to_srgb
from edgefsl.images.intensity import IntensityStatistics, IntensityWindow, depth_window, measure, to_8_bits
from edgefsl.images.resize import Size, resize

MIN_KEPT_SIDE = 224
HASHED_ROWS = 64  # at a time, so that hashing makes no copy of a whole image


class Region(NamedTuple):
    """A rectangle in the pixels of the upright, full-size image, from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def of(cls, numbers: Sequence[int] | None) -> "Region | None":
        if numbers is None:
            return None
        try:
            region = cls(*map(operator.index, numbers))
        except TypeError:
            raise InputError(f"roi must be four whole numbers (x, y, width, height), not {numbers}") from None
        if min(region.x, region.y) < 0 or min(region.width, region.height) < 1:
            raise InputError(f"roi {region} needs x and y from 0, and a width and height from 1")
        return region

    def box_within(self, size: Size) -> tuple[int, int, int, int]:
        """The left, top, right and bottom edges. Raises ValueError if they reach outside `size`."""
        right, bottom = self.x + self.width, self.y + self.height
        if right > size[0] or bottom > size[1]:
            raise ValueError(f"roi {self} reaches outside its {size[0]}×{size[1]} pixels")
        return self.x, self.y, right, bottom

    def scaled(self, old: Size, new: Size) -> "Region":
        """The same part of the scene, once a frame of size `old` is resized to `new`."""
        if old == new:
            return self
        left, right = (round(edge * new[0] / old[0]) for edge in (self.x, self.x + self.width))
        top, bottom = (round(edge * new[1] / old[1]) for edge in (self.y, self.y + self.height))
        left, top = min(left, new[0] - 1), min(top, new[1] - 1)
        return Region(left, top, max(right - left, 1), max(bottom - top, 1))

    def overlap(self, other: "Region") -> float:
        """The area of the two regions' intersection, over that of their union."""
        across = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        down = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        shared = max(across, 0) * max(down, 0)
        return shared / (self.area + other.area - shared)

    def is_within(self, other: "Region") -> bool:
        (x, y, width, height), (left, top, across, down) = self, other
        return left <= x and top <= y and x + width <= left + across and y + height <= top + down

    @property
    def area(self) -> int:
        return self.width * self.height

    def __str__(self) -> str:
        return ",".join(map(str, self))


def kept_side(preprocessing: Preprocessing) -> int:
    """The side that an image is first downscaled to. An uncropped frame loses nothing at this size."""
    return max(MIN_KEPT_SIDE, preprocessing.size, 4 * (preprocessing.shorter_side or 0))


@dataclass(frozen=True, eq=False)
class DecodedImage:
    """Upright pixels, as the decoder gave them."""

    pixels: Pixels  # an array is (H, W, C): grey or RGB, and perhaps alpha
    size: Size  # in the source's pixels, of which `pixels` may hold fewer
    region: Region | None = None  # the part of the source that is left, once cropped

    @classmethod
    def of(cls, pixels: Pixels) -> "DecodedImage":
        return cls(pixels, size_of(pixels))

    @property
    def is_high_bit_depth(self) -> bool:
        return isinstance(self.pixels, np.ndarray) and self.pixels.dtype != np.uint8

    @cached_property
    def statistics(self) -> IntensityStatistics:
        """The range of a high-bit-depth image's values."""
        return measure(np.asarray(self.pixels))

    def own_window(self, brightest_example: int = 255) -> IntensityWindow:
        """The window of a high-bit-depth image's own bit depth."""
        return depth_window(self.statistics, np.asarray(self.pixels).dtype.kind == "f", brightest_example)

    def cropped(self, region: Region) -> "DecodedImage":
        region.box_within(self.size)
        held = size_of(self.pixels)
        left, top, right, bottom = box = region.scaled(self.size, held).box_within(held)
        pixels = self.pixels
        part = pixels[top:bottom, left:right] if isinstance(pixels, np.ndarray) else pixels.crop(box)
        return DecodedImage(part, (region.width, region.height), region)

    def resized(self, size: Size | None = None, window: IntensityWindow | None = None) -> Image.Image:
        """An 8-bit grey or sRGB image of `size`, by default the source's.

        A high-bit-depth one is mapped through `window`, by default that of its own bit depth.
        """
        return to_image(self.samples(size or self.size, window))

    def samples(self, size: Size, window: IntensityWindow | None = None) -> np.ndarray:
        """`resized`, as a uint8 array (H, W, C) of one channel or three."""
        pixels = self.pixels
        if self.is_high_bit_depth:
            pixels = to_8_bits(np.asarray(pixels), window or self.own_window())
        profile = pixels.info.get("icc_profile") if isinstance(pixels, Image.Image) else None
        samples = resize(pixels, size)
        if samples.shape[2] == 4:
            return np.asarray(to_srgb(Image.frombytes("CMYK", size, samples.tobytes()), profile))
        return np.atleast_3d(np.asarray(to_srgb(to_image(samples), profile))) if profile else samples

    def limited_size(self, side: int) -> Size:
        """The size of `pixels`, with each side that is longer than `side` reduced to it."""
        width, height = size_of(self.pixels)
        return min(width, side), min(height, side)

    def network_pixels(
        self, preprocessing: Preprocessing, window: IntensityWindow | None = None
    ) -> np.ndarray:
        """The network's input, (size, size, 3) uint8."""
        samples = self.samples(self.limited_size(kept_side(preprocessing)), window)
        return fit_to_network(samples, self.size, preprocessing)

    def digest(self) -> str:
        """A hash of the pixels as they are, the same for every lossless copy of the source."""
        digest, pixels = xxhash.xxh3_64(repr(self.size).encode()), self.pixels
        if self.is_high_bit_depth:
            for top in range(0, size_of(pixels)[1], HASHED_ROWS):
                digest.update(np.asarray(pixels)[top : top + HASHED_ROWS].astype("<f8").tobytes())
        else:
            for rows in flat_strips(to_image(pixels), HASHED_ROWS):
                digest.update((rows if rows.mode == "RGB" else rows.convert("RGB")).tobytes())
        return digest.hexdigest()


def fit_to_network(samples: np.ndarray, source: Size, preprocessing: Preprocessing) -> np.ndarray:
    """The network's input, from the reduced grey or RGB `samples` of an image of size `source`."""
    size, shorter = preprocessing.size, preprocessing.shorter_side
    if shorter or samples.shape[:2] != (size, size):
        image, resample = to_image(samples), Image.Resampling[preprocessing.interpolation.upper()]
        box = _centre_box(image, source, size, shorter) if shorter else None
        samples = np.atleast_3d(np.asarray(image.resize((size, size), resample, box)))
    return samples if samples.shape[2] == 3 else np.dstack([samples] * 3)


def _centre_box(
    image: Image.Image, source: Size, size: int, shorter: int
) -> tuple[float, float, float, float]:
    """The part of `image` that torchvision's Resize(shorter) and CenterCrop(size) would keep."""
    width, height = (shorter * side // min(source) for side in source)
    left, top = round((width - size) / 2), round((height - size) / 2)
    across, down = image.width / width, image.height / height
    right, bottom = min((left + size) * across, image.width), min((top + size) * down, image.height)
    return left * across, top * down, right, bottom

"""Examples from format 1 files, which were kept cropped and downscaled, and hashed so for their id."""

import hashlib
from typing import NamedTuple

import numpy as np
from PIL import Image

from edgefsl.images import DecodedImage, Framing, NamedImage, Region
from edgefsl.images.arrays import Pixels, to_image
from edgefsl.images.colour import flatten, to_srgb
from edgefsl.images.resize import Size
from edgefsl.support.settings import Settings


class Reduction(NamedTuple):
    """What was done to an example before it was stored."""

    roi: Region | None
    side: int  # each longer side was downscaled to this

    def decoded(self, pixels: Pixels, size: Size) -> DecodedImage:
        """A high-bit-depth image's colour was premultiplied by its alpha, which ran from 0 to 1."""
        samples = np.asarray(pixels)
        if samples.dtype != np.uint8 and samples.shape[2] in (2, 4):
            alpha = samples[..., -1:]
            samples = np.dstack([samples[..., :-1] / np.maximum(alpha, 1e-6), alpha * 65535])
        return DecodedImage(samples, size, self.roi)

    def check(self, image: DecodedImage, settings: Settings, input_size: int) -> None:
        """Raise ValueError unless the stored image is enough for these regions and this size of input."""
        if settings.areas != ([self.roi] if self.roi else []) or settings.has_regions:
            problem = f"cropped to the roi {self.roi}" if self.roi else "too small for a roi"
        elif self.side < input_size and self.side in np.asarray(image.pixels).shape[:2]:
            problem = f"at {self.side} px, too small for an input of {input_size} px"
        else:
            return
        raise ValueError(f"it was stored by edgefsl 0.1, {problem}: enroll the original images again")

    def former_ids(self, source: NamedImage) -> list[str]:
        """The ids that `source` may have had, by which its small copy is replaced when it is enrolled again.

        There are two, since Pillow's releases differ in which side they resize first.
        """
        image = Framing(self.roi).read(source, self.side)
        stored = (_reduced(image, self.side, width_first) for width_first in (True, False))
        return [hashlib.sha256(repr(one.shape).encode() + one.tobytes()).hexdigest()[:16] for one in stored]


def _reduced(image: DecodedImage, side: int, width_first: bool) -> np.ndarray:
    pixels = image.pixels
    if image.is_high_bit_depth:
        planes = np.moveaxis(np.asarray(pixels, np.float32), 2, 0)
        if len(planes) in (2, 4):
            alpha = planes[-1:] / np.float32(65535)
            planes = np.concatenate([planes[:-1] * alpha, alpha])
        images = (_downscaled(Image.fromarray(plane), side, width_first) for plane in planes)
        return np.dstack([np.asarray(plane) for plane in images])
    plain = to_image(pixels) if isinstance(pixels, np.ndarray) else pixels
    small = _downscaled(flatten(plain, "white"), side, width_first)
    return np.atleast_3d(np.asarray(to_srgb(small, plain.info.get("icc_profile"))))


def _downscaled(image: Image.Image, side: int, width_first: bool) -> Image.Image:
    """Pillow's bicubic `resize` with a `reducing_gap` of 2, one side at a time."""
    width, height = min(image.width, side), min(image.height, side)
    across, down = max(image.width // (2 * width), 1), max(image.height // (2 * height), 1)
    right, bottom, blocks = image.width / across, image.height / down, image.reduce((across, down))
    if width_first:
        narrow = blocks.resize((width, blocks.height), box=(0, 0, right, blocks.height))
        return narrow.resize((width, height), box=(0, 0, width, bottom))
    low = blocks.resize((blocks.width, height), box=(0, 0, blocks.width, bottom))
    return low.resize((width, height), box=(0, 0, right, height))

"""Examples from format 1 files, which kept them cropped and downscaled, and hashed those pixels for an id."""

import hashlib
from typing import NamedTuple

import numpy as np
from PIL import Image

from edgefsl.images import Framing, NamedImage, Region
from edgefsl.images.arrays import to_image
from edgefsl.images.colour import flatten, to_srgb


class Reduction(NamedTuple):
    """What was done to an example before it was stored."""

    roi: Region | None
    side: int  # each longer side was downscaled to this


def straight_alpha(samples: np.ndarray) -> np.ndarray:
    """Format 1 premultiplied a high-bit-depth image's colour by its alpha, which ran from 0 to 1."""
    if samples.dtype == np.uint8 or samples.shape[2] not in (2, 4):
        return samples
    alpha = samples[..., -1:]
    return np.dstack([samples[..., :-1] / np.maximum(alpha, 1e-6), alpha * 65535])


def former_id(source: NamedImage, reduction: Reduction) -> str:
    """The id that format 1 gave `source`, by which an example is known when it is enrolled again."""
    image = Framing(reduction.roi).read(source, reduction.side)
    pixels = image.pixels

    def downscaled(plane: Image.Image) -> Image.Image:
        size = min(plane.width, reduction.side), min(plane.height, reduction.side)
        return plane.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)

    if image.is_high_bit_depth:
        planes = np.moveaxis(np.asarray(pixels, np.float32), 2, 0)
        if len(planes) in (2, 4):
            alpha = planes[-1:] / np.float32(65535)
            planes = np.concatenate([planes[:-1] * alpha, alpha])
        samples = np.dstack([downscaled(Image.fromarray(plane)) for plane in planes])
    else:
        plain = to_image(pixels) if isinstance(pixels, np.ndarray) else pixels
        profile = plain.info.get("icc_profile")
        samples = np.atleast_3d(to_srgb(downscaled(flatten(plain, "white")), profile))
    return hashlib.sha256(repr(samples.shape).encode() + samples.tobytes()).hexdigest()[:16]

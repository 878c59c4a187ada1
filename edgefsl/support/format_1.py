"""Format 1 files, which kept examples cropped and downscaled, and hashed those pixels for an id."""

import hashlib
import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from edgefsl.images import DecodedImage, Framing, NamedImage, Region
from edgefsl.images.arrays import to_image
from edgefsl.images.colour import flatten, to_srgb


class Reduction(NamedTuple):
    """What was done to an example before it was stored."""

    roi: Region | None
    side: int  # each longer side was downscaled to this


def upgraded_manifest(manifest: dict[str, Any], side: int) -> dict[str, Any]:
    """The manifest as format 2 has it. The adapted head that format 1 stored is fitted again when needed."""

    def upgraded(entry: dict[str, Any]) -> dict[str, Any]:
        aspect = entry["aspect"]
        if not 0 < aspect < math.inf:
            raise ValueError("an example's aspect should be a positive number")
        return entry | {
            "suffix": "npy.z",
            "size": (round(side * max(aspect, 1)), round(side / min(aspect, 1))),  # only its shape is known
            "high_bit_depth": entry["extent"] is not None,
            "statistics": entry["extent"],
            "reduced": (manifest["roi"], side),
        }

    examples = [upgraded(entry) for entry in manifest["examples"]]
    absent: dict[str, Any] = {"frame_size": None, "settings": {}, "derived": {}}
    return manifest | absent | {"window": manifest["levels"], "examples": examples}


def straight_alpha(samples: np.ndarray) -> np.ndarray:
    """Format 1 premultiplied a high-bit-depth image's colour by its alpha, which ran from 0 to 1."""
    if samples.dtype == np.uint8 or samples.shape[2] not in (2, 4):
        return samples
    alpha = samples[..., -1:]
    return np.dstack([samples[..., :-1] / np.maximum(alpha, 1e-6), alpha * 65535])


def former_ids(source: NamedImage, reduction: Reduction) -> list[str]:
    """The ids that format 1 may have given `source`, by which an example is known when it is enrolled again.

    There are two, since Pillow's releases differ in which side they resize first.
    """
    image = Framing(reduction.roi).read(source, reduction.side)
    stored = (_reduced(image, reduction.side, width_first) for width_first in (True, False))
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

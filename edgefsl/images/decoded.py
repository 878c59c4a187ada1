"""A decoded image, cut down to what a network can use, and its way from there to the network's input."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from edgefsl._util.text import one_line
from edgefsl.bundle import Preprocessing
from edgefsl.errors import ImageError
from edgefsl.images.arrays import to_image
from edgefsl.images.colour import flatten, to_srgb
from edgefsl.images.decoding import Source, decode, name_of
from edgefsl.images.levels import Extent, Levels, has_alpha, measure_extent, sensor_levels, to_8_bits
from edgefsl.images.region import Region
from edgefsl.images.resize import shrunk, shrunk_frame

HUB_SIDE = 224


@dataclass(frozen=True, eq=False)
class DecodedImage:
    """Upright pixels, with each side shrunk on its own to a limit and never enlarged."""

    samples: np.ndarray  # (H, W, C): uint8 grey or RGB; or, if deep, float32 with any alpha premultiplied
    aspect: float  # width over height before shrinking
    extent: Extent | None = None  # for a deep image only

    def image(self, levels: Levels | None = None) -> Image.Image:
        """The image in 8 bits. A deep one is scaled to `levels`, or else to its own bit depth."""
        if self.extent is None:
            return to_image(self.samples)
        return to_image(to_8_bits(self.samples, levels or sensor_levels([self.extent])))

    def pixels(self, preprocessing: Preprocessing, levels: Levels | None = None) -> np.ndarray:
        """The network's input, (size, size, 3) uint8."""
        size, shorter = preprocessing.size, preprocessing.shorter_side
        if shorter is None and self.samples.shape == (size, size, 3) and self.extent is None:
            return self.samples
        image = self.image(levels)
        box = _centre_box(image, self.aspect, size, shorter) if shorter else None
        resample = Image.Resampling[preprocessing.interpolation.upper()]
        return np.asarray(image.resize((size, size), resample, box).convert("RGB"))


def _centre_box(
    image: Image.Image, aspect: float, size: int, shorter: int
) -> tuple[float, float, float, float]:
    """The part of `image` that torchvision's Resize(shorter) and CenterCrop(size) would keep."""
    width, height = (int(shorter * ratio + 1e-9) for ratio in (max(aspect, 1), max(1 / aspect, 1)))
    left, top = round((width - size) / 2), round((height - size) / 2)
    across, down = image.width / width, image.height / height
    right, bottom = min((left + size) * across, image.width), min((top + size) * down, image.height)
    return left * across, top * down, right, bottom


def kept_side(preprocessing: Preprocessing) -> int:
    """The side that images are shrunk to: enough for this network, and for a later change to another."""
    return max(HUB_SIDE, preprocessing.size, 4 * (preprocessing.shorter_side or 0))


def read_image(source: Source, side: int | None, roi: Region | None = None, index: int = 0) -> DecodedImage:
    """Decode, crop and shrink `source`, the `index`-th of its batch, or raise ImageError."""
    try:
        decoded = decode(source, None if roi else side)
        if isinstance(decoded, Image.Image):
            return _shrink(decoded, side, roi)
        return (_shrink_frame if decoded.dtype == np.uint8 else _shrink_deep)(decoded, side, roi)
    except MemoryError:
        raise ImageError(name_of(source, index), "there is not enough memory to decode it") from None
    except Exception as error:  # decoders raise almost anything on a damaged file
        reason = getattr(error, "strerror", None) or one_line(error) or repr(error)
        raise ImageError(name_of(source, index), reason) from error


def _shrink(image: Image.Image, side: int | None, roi: Region | None) -> DecodedImage:
    profile = image.info.get("icc_profile")
    if roi:
        image = image.crop(roi.box_within(*image.size))
    samples = np.asarray(to_srgb(shrunk(flatten(image), side), profile))
    return DecodedImage(np.atleast_3d(samples), image.width / image.height)


def _shrink_frame(samples: np.ndarray, side: int | None, roi: Region | None) -> DecodedImage:
    height, width = samples.shape[:2]
    if roi:
        _, top, _, bottom = roi.box_within(width, height)
        return _shrink(to_image(samples[top:bottom]), side, roi._replace(y=0))
    return DecodedImage(np.atleast_3d(np.asarray(shrunk_frame(samples, side))), width / height)


def _shrink_deep(samples: np.ndarray, side: int | None, roi: Region | None) -> DecodedImage:
    if roi:
        left, top, right, bottom = roi.box_within(samples.shape[1], samples.shape[0])
        samples = samples[top:bottom, left:right]
    height, width, channels = samples.shape
    alpha = samples[..., -1] / np.float32(65535) if has_alpha(samples) else None

    def shrunk_plane(channel: int) -> np.ndarray:
        plane = samples[..., channel].astype(np.float32)
        if alpha is not None:
            plane = alpha if channel == channels - 1 else plane * alpha
        return np.asarray(shrunk(Image.fromarray(plane), side))

    small = np.dstack([shrunk_plane(channel) for channel in range(channels)])
    if not np.isfinite(small).all():
        raise ValueError("some of its values are NaN or infinite")
    return DecodedImage(small, width / height, measure_extent(samples))

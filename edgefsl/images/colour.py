"""From any 8-bit colour mode and profile to plain sRGB or grey."""

import io
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageStat

from edgefsl.images.arrays import STRIP_ROWS

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

NEARLY_WHITE = 224


def flatten(image: Image.Image, colour: str | None = None) -> Image.Image:
    """`image` without transparency, in a mode that resamples well: L, RGB or CMYK."""
    if is_flat(image):
        return image
    strips = flat_strips(image, STRIP_ROWS, colour)
    first = next(strips)
    whole = first.crop((0, 0, *image.size))
    for number, strip in enumerate(strips, 1):
        whole.paste(strip, (0, number * STRIP_ROWS))
    return whole


def is_flat(image: Image.Image) -> bool:
    return image.mode in ("L", "RGB", "CMYK") and not image.has_transparency_data


def flat_strips(image: Image.Image, rows: int, colour: str | None = None) -> Iterator[Image.Image]:
    """`flatten`, a strip of `rows` at a time. Converting a large image at once would make four copies."""
    if not image.has_transparency_data:
        mode = image.mode if is_flat(image) else "L" if image.mode == "1" else "RGB"
        return _strips(image, rows, mode)
    colour = colour or _ground_colour(image)
    return (
        Image.alpha_composite(Image.new("RGBA", strip.size, colour), strip).convert("RGB")
        for strip in _strips(image, rows, "RGBA")
    )


def _strips(image: Image.Image, rows: int, mode: str) -> Iterator[Image.Image]:
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        yield strip if strip.mode == mode else strip.convert(mode)


def _ground_colour(image: Image.Image) -> str:
    """White, as viewers show it, unless that would hide the object."""
    histograms = [strip.histogram(strip.getchannel("A")) for strip in _strips(image, STRIP_ROWS, "RGBA")]
    visible = ImageStat.Stat(np.sum(histograms, axis=0).tolist())
    return "black" if visible.count[0] and min(visible.mean[:3]) >= NEARLY_WHITE else "white"


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode == "L":
        return image
    transform = _transform(profile, image.mode) if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    from PIL import ImageCms

    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # viewers, too, ignore a profile that is broken or is for another mode

"""From any 8-bit colour mode and profile to plain sRGB or grey."""

import io
from functools import lru_cache
from typing import TYPE_CHECKING

from PIL import Image, ImageStat

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

NEARLY_WHITE = 224


def flatten(image: Image.Image, colour: str | None = None) -> Image.Image:
    """Return `image` without transparency, in a mode that resamples well: L, RGB or CMYK."""
    if image.has_transparency_data:
        image = image.convert("RGBA")
        ground = Image.new("RGBA", image.size, colour or _ground_colour(image))
        return Image.alpha_composite(ground, image).convert("RGB")
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def _ground_colour(image: Image.Image) -> str:
    """White, as viewers show it, unless that would hide the object."""
    visible = ImageStat.Stat(image, image.getchannel("A"))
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

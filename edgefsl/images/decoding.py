"""From a file, a Pillow image or an array to upright pixels.

An array comes back as an array (H, W, C) of grey or RGB and perhaps alpha, and so does a deep image, of
more than 8 bits a sample. Any other comes back as a Pillow image.
"""

import os
import threading
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from pillow_heif import register_heif_opener

from edgefsl._util.files import StrPath
from edgefsl.images import deep
from edgefsl.images.arrays import checked_samples
from edgefsl.images.orientation import upright

Source = StrPath | Image.Image | np.ndarray
Decoded = Image.Image | np.ndarray

MAX_PIXELS = 250_000_000
HUGE_PIXELS = 50_000_000  # decoded one at a time, or a few threads would fill a Jetson's memory
# Reduced JPEG decoding and block averaging are quick but crude. Stopping them at twice the wanted size
# keeps the features' cosine to those of a plain resize above 0.99; at the size itself it falls to 0.97.
COARSE_MARGIN = 2

# Listed, because some of Pillow's other formats run outside programs. JPEG covers MPO.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "HEIF")

register_heif_opener()
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit would refuse a 200-megapixel phone photo
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

_one_at_a_time = threading.Lock()


def name_of(source: object, index: int) -> str:
    """What to call an image in results and errors."""
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    return str(getattr(source, "filename", "")) or f"image {index}"


def decode(source: Source, side: int | None = None) -> Decoded:
    """Decode `source`. Given `side`, a JPEG may come back smaller, but with enough for side × side."""
    if isinstance(source, np.ndarray):
        samples = checked_samples(source)
        _check_size(samples.shape[1], samples.shape[0])
        return samples
    if isinstance(source, Image.Image):
        _check_size(*source.size)
        with _one_at_a_time:  # the caller may pass one image twice, still unread
            return _loaded(source)
    if isinstance(source, str | os.PathLike):
        _check_file(Path(source))
        with Path(source).open("rb") as file:  # given a path, Pillow scrambles a turned grey TIFF
            return _from_file(file, side)
    raise ValueError(f"expected a path, a Pillow image or a NumPy array, not {type(source).__name__}")


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"it has {width}×{height} pixels; the limits are 1 and {MAX_PIXELS:,}")


def _check_file(path: Path) -> None:
    if path.is_dir():
        readable = os.access(path, os.R_OK)
        raise ValueError("it is a folder: pass it alone" if readable else "the folder may not be read")
    if not path.stat().st_size:
        raise ValueError("the file is empty" if path.is_file() else "it is not a plain file")


def _from_file(file: BinaryIO, side: int | None) -> Decoded:
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        raise ValueError(f"it is damaged, or in none of the formats {', '.join(FORMATS)}") from None
    except Image.DecompressionBombError:
        raise ValueError(f"it has more than the limit of {MAX_PIXELS:,} pixels") from None
    _check_size(*image.size)
    if side and image.format in ("JPEG", "MPO"):
        image.draft(None, (COARSE_MARGIN * side, COARSE_MARGIN * side))
    _scale_transparent_grey(image)
    with _one_at_a_time if image.width * image.height > HUGE_PIXELS else nullcontext():
        return deep.colour_samples(image, file) if deep.is_deep_colour(image) else _loaded(image)


def _loaded(image: Image.Image) -> Decoded:
    return deep.grey_samples(image) if deep.is_deep_grey(image) else upright(image)


def _scale_transparent_grey(image: ImageFile) -> None:
    """Pillow widens a 2- or 4-bit grey PNG to 8 bits, but not the value that it marks as transparent."""
    if image.format == "PNG" and "transparency" in image.info:
        top = {"L;2": 3, "L;4": 15}.get(deep.raw_mode(image))
        if top and image.info["transparency"] <= top:
            image.info["transparency"] *= 255 // top

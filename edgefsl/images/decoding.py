"""From a file, its bytes, a Pillow image or an array to upright pixels."""

import io
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from pillow_heif import register_heif_opener

from edgefsl._util.files import StrPath
from edgefsl._util.kinds import Kind, kind_of, wrong_kind
from edgefsl.images.arrays import Pixels, checked_samples
from edgefsl.images.decoded import DecodedImage
from edgefsl.images.high_bit_depth import colour_samples, grey_samples, is_wide_colour, is_wide_grey, raw_mode
from edgefsl.images.resize import COARSE_MARGIN, Size

MAX_PIXELS = 250_000_000
HUGE_PIXELS = 50_000_000  # decoded one at a time, or a few threads would fill a Jetson's memory

# Listed, because some of Pillow's other formats run outside programs. JPEG covers MPO.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "HEIF")
JPEG_FORMATS = ("JPEG", "MPO")
JPEG_END = b"\xff\xd9"
TIFF_PREVIEW_OR_MASK = 0b101  # bits of the NewSubfileType tag

# By EXIF orientation: whether to mirror the image, and then how many quarter turns anticlockwise.
TO_UPRIGHT = {
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 1),
    6: (False, 3),
    7: (True, 3),
    8: (False, 1),
}

register_heif_opener()
if Image.MAX_IMAGE_PIXELS:  # Pillow's own limit would refuse a 200-megapixel phone photo
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

_one_at_a_time = threading.Lock()


def decode(source: Any, wanted: Size | None = None, max_pixels: int = MAX_PIXELS) -> DecodedImage:
    """Decode a path, bytes, a Pillow image or an array. A JPEG may hold only enough pixels for `wanted`."""
    if isinstance(source, str | os.PathLike | bytes):
        with open_file(source) as file:
            return _from_file(file, wanted, max_pixels)
    if isinstance(source, Image.Image):
        _check_size(source.size, max_pixels)
        with _one_at_a_time:  # the caller may pass one image twice, still unread
            return DecodedImage.of(_loaded(source))
    array = np.asarray(source)
    if not array.ndim:
        raise ValueError(f"expected a path, bytes, a Pillow image or an array, not {type(source).__name__}")
    image = DecodedImage.of(checked_samples(array))
    _check_size(image.size, max_pixels)
    return image


def is_high_bit_depth(source: Any) -> bool:
    """Whether `decode` would give more than 8 bits a sample. Of a file it reads only the header."""
    if isinstance(source, str | os.PathLike | bytes):
        with open_file(source) as file:
            header = open_header(file)
            return is_wide_grey(header) or is_wide_colour(header)
    return is_wide_grey(source) if isinstance(source, Image.Image) else np.asarray(source).itemsize > 1


@contextmanager
def open_file(source: StrPath | bytes) -> Iterator[BinaryIO]:
    """A stream over a path or bytes. Given a path itself, Pillow would scramble a rotated grey TIFF."""
    if not isinstance(source, bytes):
        _check_file(Path(source))
    with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
        try:
            yield file
        except UnidentifiedImageError:
            if not isinstance(source, bytes) and kind_of(source) not in (Kind.IMAGE, Kind.TEXT, Kind.OTHER):
                raise ValueError(_wrong_kind(source)) from None
            raise ValueError(f"it is in none of the formats {', '.join(FORMATS)}, or is damaged") from None
        except Image.DecompressionBombError:
            raise ValueError(f"it has more than the limit of {MAX_PIXELS:,} pixels") from None


def open_header(file: BinaryIO) -> ImageFile:
    """Open a file without decoding it. Raises ValueError if it holds several images."""
    image = Image.open(file, formats=FORMATS)
    if _has_more_images(image):
        raise ValueError("it holds several pages or frames: save each as a file of its own")
    return image


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, from 1 to 8. Unlike Pillow's `exif_transpose`, this survives broken metadata."""
    try:
        value = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, struct.error):
        return 1
    return int(value) if value in TO_UPRIGHT else 1


def _has_more_images(image: ImageFile) -> bool:
    """Previews, depth maps and gain maps belong to the first image, and don't count."""
    if image.format == "MPO" or not getattr(image, "is_animated", False):
        return False
    if image.format != "TIFF":
        return True
    pages = islice(ImageSequence.Iterator(image), 1, None)
    found = any(
        not page.getexif().get(ExifTags.Base.NewSubfileType, 0) & TIFF_PREVIEW_OR_MASK for page in pages
    )
    image.seek(0)
    return found


def _check_size(size: Size, max_pixels: int) -> None:
    if not 0 < size[0] * size[1] <= max_pixels:
        raise ValueError(f"it has {size[0]}×{size[1]} pixels; the limits are 1 and {max_pixels:,}")


def _check_file(path: Path) -> None:
    if path.is_dir():
        readable = os.access(path, os.R_OK)
        raise ValueError("it is a folder: pass it alone" if readable else "the folder may not be read")
    if not path.stat().st_size:
        raise ValueError("the file is empty" if path.is_file() else "it is not a plain file")
    if path.suffix.lower() in (".mjpg", ".mjpeg"):  # it would decode as its first frame
        raise ValueError(_wrong_kind(path))


def _wrong_kind(path: StrPath) -> str:
    return wrong_kind(path, "an image").replace(os.fspath(path), "it", 1)


def _from_file(file: BinaryIO, wanted: Size | None, max_pixels: int) -> DecodedImage:
    image = open_header(file)
    _check_size(image.size, max_pixels)
    if image.format in JPEG_FORMATS:
        return _from_jpeg(image, file, wanted)
    _scale_transparent_grey(image)
    with _lock_if_huge(image):
        if not is_wide_colour(image):
            return DecodedImage.of(_loaded(image))
        file.seek(0)
        samples = colour_samples(image, file.read())
        # Asked for EXIF that its header lacks, a PNG would decode itself to look further on.
        has_exif = image.format != "PNG" or "exif" in image.info
        return DecodedImage.of(_upright(samples, orientation(image) if has_exif else 1))


def _from_jpeg(image: ImageFile, file: BinaryIO, wanted: Size | None) -> DecodedImage:
    order = -1 if orientation(image) > 4 else 1  # those swap the width and the height
    width, height = image.size[::order]
    if wanted:
        image.draft(None, (COARSE_MARGIN * wanted[::order][0], COARSE_MARGIN * wanted[::order][1]))
    try:
        with _lock_if_huge(image):
            return DecodedImage(_loaded(image), (width, height))
    except OSError:
        file.seek(0)
        content = file.read().removesuffix(b"\xff")
        if not _lacks_only_its_end(content):
            raise
    return decode(content + JPEG_END, wanted)


def _lacks_only_its_end(jpeg: bytes) -> bool:
    """A decoder ignores filler after the last block of a whole image, and would draw it into a cut one."""
    if jpeg.endswith(JPEG_END):
        return False
    try:
        with _one_at_a_time:
            fillers = (b"", b"\x5a\xa7" * 512)
            plain, filled = (open_header(io.BytesIO(jpeg + filler + JPEG_END)) for filler in fillers)
            return plain.tobytes() == filled.tobytes()
    except OSError:
        return False


def _lock_if_huge(image: Image.Image) -> Any:
    return _one_at_a_time if image.width * image.height > HUGE_PIXELS else nullcontext()


def _loaded(image: Image.Image) -> Pixels:
    pixels = grey_samples(image) if is_wide_grey(image) else image
    image.load()  # before the orientation is read, because loading a TIFF rotates it and clears the tag
    return _upright(pixels, orientation(image))


def _upright(pixels: Pixels, exif_orientation: int) -> Pixels:
    mirrored, turns = TO_UPRIGHT.get(exif_orientation, (False, 0))
    if isinstance(pixels, np.ndarray):
        return np.rot90(np.fliplr(pixels) if mirrored else pixels, turns)
    image = pixels.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if mirrored else pixels
    return image.rotate(90 * turns, expand=True) if turns else image


def _scale_transparent_grey(image: ImageFile) -> None:
    """Pillow widens a 2- or 4-bit grey PNG to 8 bits, but not the value that it marks as transparent."""
    if image.format == "PNG" and "transparency" in image.info:
        top = {"L;2": 3, "L;4": 15}.get(raw_mode(image))
        if top and image.info["transparency"] <= top:
            image.info["transparency"] *= 255 // top

"""Every bit of a deep image, as an array (H, W, C). Left to itself, Pillow clips them or drops some."""

import sys
from typing import BinaryIO

import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.ImageFile import ImageFile

from edgefsl.images.orientation import upright

MIN_IS_WHITE, SEPARATE_PLANES, SIGNED = 0, 2, 2  # values of TIFF tags
TO_NATIVE_ORDER = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}


def is_deep_grey(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def grey_samples(image: Image.Image) -> np.ndarray:
    tags = getattr(image, "tag_v2", {})
    if isinstance(image, ImageFile) and image.tile and image.tile[0].codec_name == "libtiff":
        # libtiff has already swapped the bytes, which Pillow knows only for unsigned samples.
        _read_as(image, TO_NATIVE_ORDER.get(raw_mode(image), raw_mode(image)))
    samples = np.asarray(upright(image))[..., None]
    if tags and image.mode == "I" and SIGNED not in tags.get(TiffImagePlugin.SAMPLEFORMAT, ()):
        samples = samples.view(np.uint32)
    if tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == MIN_IS_WHITE:
        samples = (1 if image.mode == "F" else 65535) - samples
    return _with_colour_key(samples, image)


def is_deep_colour(image: ImageFile) -> bool:
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (8,))) > 8
    if image.format == "PPM":  # Pillow scales by the header's largest value, which is right if that is exact
        return image.tile[0].args == ("RGB", 65535)
    return image.format == "PNG" and ";16" in raw_mode(image)


def colour_samples(image: ImageFile, file: BinaryIO) -> np.ndarray:
    """Pillow keeps the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one."""
    planes = getattr(image, "tag_v2", {}).get(TiffImagePlugin.PLANAR_CONFIGURATION) == SEPARATE_PLANES
    if planes or image.format == "PPM":
        raise ValueError("16-bit colour in a PPM or a planar TIFF cannot be read exactly: save it as PNG")
    mode = raw_mode(image)
    if mode == "LA;16B":  # read as RGBA, its four bytes are both samples whole
        _read_as(image, "RGBA")
        return np.asarray(upright(image)).view(">u2")
    high = np.asarray(upright(image)).astype(np.uint16)
    twin = Image.open(file, formats=("PNG", "TIFF"))
    little_endian = mode[-1] == "L" or (mode[-1] == "N" and sys.byteorder == "little")
    _read_as(twin, mode[:-1] + ("B" if little_endian else "L"))
    return _with_colour_key(high << 8 | np.asarray(upright(twin)), image)


def raw_mode(image: ImageFile) -> str:
    """How Pillow is about to unpack the file's bytes."""
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _read_as(image: ImageFile, mode: str) -> None:
    image.tile = [
        tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
        for tile in image.tile
    ]


def _with_colour_key(samples: np.ndarray, image: Image.Image) -> np.ndarray:
    if "transparency" not in image.info:
        return samples
    opaque = (samples != image.info["transparency"]).any(axis=2)
    return np.dstack([samples, opaque * np.uint16(65535)])

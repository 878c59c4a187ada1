"""Decoding every bit of an image with more than 8 bits a sample, which Pillow alone would clip or drop."""

import logging

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

MIN_IS_WHITE, SEPARATE_PLANES, SIGNED = 0, 2, 2  # values of TIFF tags
TO_NATIVE_ORDER = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}

logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # it warns needlessly of interlaced PNGs


def is_wide_grey(image: Image.Image) -> bool:
    """Whether `image` is grey of 16 or 32 bits."""
    return image.mode[0] in "IF"


def is_wide_colour(image: ImageFile) -> bool:
    """Whether a file that is not yet loaded has 16-bit colour, or 16-bit grey with alpha."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if image.format == "TIFF":
        return max(_tiff_tags(image).get(Tag.BitsPerSample, (8,))) > 8
    if image.format == "PPM":  # Pillow scales by the header's largest value, which is right if that is exact
        return image.tile[0].args == ("RGB", 65535)
    return image.format == "PNG" and ";16" in raw_mode(image)


def grey_samples(image: Image.Image) -> np.ndarray:
    """Load a wide grey image as (H, W, 1), or (H, W, 2) with alpha."""
    tags = _tiff_tags(image)
    if isinstance(image, ImageFile) and image.tile and image.tile[0].codec_name == "libtiff":
        # libtiff has already swapped the bytes, which Pillow knows only for unsigned samples.
        [tile] = image.tile
        native = TO_NATIVE_ORDER.get(raw_mode(image), raw_mode(image))
        image.tile = [tile._replace(args=(native, *tile.args[1:]))]  # type: ignore[index]
    samples = np.asarray(image)[..., None]
    if tags and image.mode == "I" and SIGNED not in tags.get(Tag.SampleFormat, ()):
        samples = samples.view(np.uint32)
    if tags.get(Tag.PhotometricInterpretation) == MIN_IS_WHITE:
        samples = (1 if image.mode == "F" else 65535) - samples
    if "transparency" in image.info:
        return np.dstack([samples, (samples != image.info["transparency"]) * np.uint16(65535)])
    return samples


def colour_samples(image: ImageFile, content: bytes) -> np.ndarray:
    """Decode the `content` of a wide colour file, whose header is `image`, as uint16 (H, W, C)."""
    import imagecodecs

    if image.format == "PNG":
        return imagecodecs.png_decode(content)
    if image.format == "PPM":
        raise ValueError("16-bit colour in a PPM cannot be read exactly: save it as PNG")
    samples = imagecodecs.tiff_decode(content)
    if _tiff_tags(image).get(Tag.PlanarConfiguration) == SEPARATE_PLANES:
        samples = np.moveaxis(samples, 0, 2)
    return samples[..., : len(image.mode)]


def raw_mode(image: ImageFile) -> str:
    """How Pillow is about to unpack the file's bytes."""
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _tiff_tags(image: Image.Image) -> dict:
    return getattr(image, "tag_v2", {})

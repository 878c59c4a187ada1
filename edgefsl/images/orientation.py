"""Turning an image the way that its camera was held."""

import struct

from PIL import Image

EXIF_ORIENTATION = 0x0112
TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def upright(image: Image.Image) -> Image.Image:
    """Load `image` and turn it. Unlike Pillow's `exif_transpose`, this survives broken metadata."""
    image.load()  # first, because loading a TIFF turns it and clears the tag
    try:
        turn = TO_UPRIGHT.get(image.getexif().get(EXIF_ORIENTATION, 1))
    except (SyntaxError, ValueError, struct.error):
        return image
    return image if turn is None else image.transpose(turn)

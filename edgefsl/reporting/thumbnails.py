"""Small JPEGs of images, as a classifier sees them."""

import io

from PIL import Image

from edgefsl.images import Framing, Region, Source

SIDE = 112


def thumbnail(source: Source, framing: Framing, side: int = SIDE) -> bytes:
    """A JPEG that is encoded afresh, so that none of the source's metadata is in it. Raises ImageError.

    Args:
        source: An image or an example.
        framing: How to crop it and map it to 8 bits, such as `classifier.support.framing`.
        side: The length of its longer side.
    """
    stream = io.BytesIO()
    fitted(source, framing, side)[0].save(stream, "JPEG", optimize=True, comment=b"")
    return stream.getvalue()


def fitted(source: Source, framing: Framing, side: int, enlarge: bool = True) -> tuple[Image.Image, Region]:
    """The cropped image with its longer side at `side`, and the region of the source that it shows."""
    image = framing.read(source, side)
    scale = side / max(image.size) if enlarge else min(side / max(image.size), 1)
    width, height = (max(round(length * scale), 1) for length in image.size)
    return image.resized((width, height), framing.window_for(image)), image.region or Region(
        0, 0, *image.size
    )

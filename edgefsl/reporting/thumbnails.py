"""Small JPEGs of images, as a classifier sees them."""

import io

from edgefsl.images import Framing, Source

SIDE = 112


def thumbnail(source: Source, framing: Framing, side: int = SIDE) -> bytes:
    """A JPEG that is encoded afresh, so that none of the source's metadata is in it. Raises ImageError.

    Args:
        source: An image or an example.
        framing: How to crop it and map it to 8 bits, such as `classifier.support.framing`.
        side: The length of its longer side.
    """
    image = framing.read(source, side)
    width, height = (max(round(length * side / max(image.size)), 1) for length in image.size)
    stream = io.BytesIO()
    small = image.resized((width, height), framing.window_for(image))
    small.save(stream, "JPEG", optimize=True, comment=b"")
    return stream.getvalue()

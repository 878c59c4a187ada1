"""Finding, decoding and resizing images."""

from edgefsl.images.decoded import DecodedImage, Region, kept_side
from edgefsl.images.discover import find_images
from edgefsl.images.framing import Framing
from edgefsl.images.reading import read_each, shared_window
from edgefsl.images.sources import Images, NamedImage, Source, as_sources, read_image

__all__ = [
    "DecodedImage",
    "Framing",
    "Images",
    "NamedImage",
    "Region",
    "Source",
    "as_sources",
    "find_images",
    "kept_side",
    "read_each",
    "read_image",
    "shared_window",
]

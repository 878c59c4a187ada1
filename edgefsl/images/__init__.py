"""Finding, decoding and resizing images."""

from edgefsl.images.decoded import DecodedImage, kept_side, read_image
from edgefsl.images.decoding import Source, name_of
from edgefsl.images.discover import as_sources, find_classes, find_images
from edgefsl.images.levels import Extent, Levels, levels_for_examples
from edgefsl.images.reading import Reader
from edgefsl.images.region import Region

__all__ = [
    "DecodedImage",
    "Extent",
    "Levels",
    "Reader",
    "Region",
    "Source",
    "as_sources",
    "find_classes",
    "find_images",
    "kept_side",
    "levels_for_examples",
    "name_of",
    "read_image",
]

"""Finding, decoding and resizing pictures."""

from edgefsl.images.decoding import Source, name_of
from edgefsl.images.finding import as_sources, find_classes, find_images
from edgefsl.images.levels import Extent, Levels, levels_for_examples
from edgefsl.images.picture import Picture, kept_side, read_picture
from edgefsl.images.reading import Reader
from edgefsl.images.region import Region

__all__ = [
    "Extent",
    "Levels",
    "Picture",
    "Reader",
    "Region",
    "Source",
    "as_sources",
    "find_classes",
    "find_images",
    "kept_side",
    "levels_for_examples",
    "name_of",
    "read_picture",
]

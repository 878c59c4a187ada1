"""Encoding: all that the networks say about some images, with none of their pixels."""

from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from edgefsl.errors import ImageError
from edgefsl.images import NamedImage
from edgefsl.images.resize import Size
from edgefsl.locating.image_check import Appearance, Flaw
from edgefsl.support.example import CropInfo

if TYPE_CHECKING:
    from edgefsl.inspection.matches import Matches


class EncodedCrop(NamedTuple):
    info: CropInfo
    matches: "Matches | None"  # when inspecting


class EncodedScene(NamedTuple):
    size: Size
    crops: list[EncodedCrop]
    flaw: Flaw | None
    is_one_object: bool


@dataclass(frozen=True, eq=False)
class Encoding:
    """What became of a list of images."""

    key: str  # of the classifier that encoded them
    sources: list[NamedImage]  # every image, in order
    scenes: list[EncodedScene]  # one for each that could be read
    errors: dict[int, ImageError]  # for the rest, by position
    pooled: np.ndarray  # (N, D), a row for each crop of each scene; no rows if patches alone are needed

    @property
    def crops(self) -> list[EncodedCrop]:
        return list(chain.from_iterable(scene.crops for scene in self.scenes))

    @property
    def appearances(self) -> list[Appearance]:
        return [crop.info.appearance for crop in self.crops]

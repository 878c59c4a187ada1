"""The region of interest."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from edgefsl.errors import InputError


class Region(NamedTuple):
    """A rectangle in the pixels of the upright, full-size image, from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def of(cls, numbers: Sequence[int] | None) -> "Region | None":
        if numbers is None:
            return None
        try:
            region = cls(*map(operator.index, numbers))
        except TypeError:
            raise InputError(f"roi must be four whole numbers (x, y, width, height), not {numbers}") from None
        if min(region.x, region.y) < 0 or min(region.width, region.height) < 1:
            raise InputError(f"roi {region} needs x and y from 0, and a width and height from 1")
        return region

    def box_within(self, width: int, height: int) -> tuple[int, int, int, int]:
        right, bottom = self.x + self.width, self.y + self.height
        if right > width or bottom > height:
            raise ValueError(f"roi {self} reaches outside its {width}×{height} pixels")
        return self.x, self.y, right, bottom

    def __str__(self) -> str:
        return ",".join(map(str, self))

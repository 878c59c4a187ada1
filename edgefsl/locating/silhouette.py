"""Silhouette: the pixels of a crop that show the part, and not the ground."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from edgefsl.images import Region
from edgefsl.images.resize import Size
from edgefsl.locating.areas import label_areas
from edgefsl.locating.crop import Crop

SIDE = 128  # pixels along the longer side of the copy that is measured
SMALL_RADIUS = 0.15  # of that side: a smaller part is measured again, from closer
SURROUND = 0.1  # of a part's size: the ground that is taken in on each side
# Shares of the greatest difference from the ground's colour. Shadows reach the second, but seldom the first.
LEVEL, FAINT_LEVEL = 0.35, 0.15
PLAIN_SHARE = 0.9  # of a plain ground's pixels differ by less than the faint level
MIN_AREA, SPECK = 0.003, 0.02  # of the frame, and of the part's largest area: anything smaller is dust
RINGS, ANGLES = 24, 360
ROUND_NOISE = 0.15  # of a round part's contrast seems to vary with the angle, from sampling alone
POLAR_REACH = 2  # radii. A disc ends at 1.4, and a rod at 1.7.


@dataclass(frozen=True, eq=False)
class Silhouette:
    """A small copy of a region, and the part in it. Lengths and points (x, y) are in source pixels."""

    region: Region
    pixels: np.ndarray  # (h, w, 3) float32
    allowed: np.ndarray  # (h, w) bool: where the part may lie
    ground: np.ndarray  # (3,) its colour
    frame: Region  # what the part lies in: the crop, or the whole image of a found object
    is_found: bool
    fills: bool = False  # the part is the whole region

    @classmethod
    def of(cls, crop: Crop) -> "Silhouette":
        """What differs from the colour at the crop's rim. For a found object, within the finder's mask."""
        if crop.mask is not None:
            frame, corner = Region(0, 0, *crop.image.size), np.array(crop.region[:2])
            return cls._measured(crop, _surroundings(np.array([corner, corner + crop.size]), frame), frame)
        outline = cls._measured(crop, crop.region, crop.region)
        if outline.radius < SMALL_RADIUS * max(crop.size) and outline.stands_out:
            return cls._measured(crop, _surroundings(outline.bounds, crop.region), crop.region)
        return outline

    @classmethod
    def _measured(cls, crop: Crop, region: Region, frame: Region) -> "Silhouette":
        scale = SIDE / max(region[2:])
        size = max(round(scale * region.width), 3), max(round(scale * region.height), 3)
        allowed = np.ones(size[::-1], bool) if crop.mask is None else _found_mask(crop, region, size)
        pixels = crop.at(region).pixels(size).astype(np.float32)
        return cls(region, pixels, allowed, np.median(_rim(pixels), axis=0), frame, crop.mask is not None)

    @property
    def stands_out(self) -> bool:
        """Whether the ground is plain, and what lies on it is more than dust."""
        is_plain = np.quantile(_rim(self._contrast), PLAIN_SHARE) < FAINT_LEVEL
        return bool(is_plain and self.area > MIN_AREA * self.frame.area)

    @cached_property
    def centre(self) -> np.ndarray:
        return self._points.mean(axis=0)

    @cached_property
    def axes(self) -> np.ndarray:
        """The part's standard deviations, across it and along it."""
        offsets = self._points - self.centre
        return np.sqrt(np.linalg.eigvalsh(offsets.T @ offsets / len(offsets) + np.diag(self._pixel**2 / 12)))

    @property
    def radius(self) -> float:
        """The radius of gyration."""
        return math.hypot(*self.axes)

    @property
    def area(self) -> float:
        return len(self._points) * float(self._pixel.prod())

    @cached_property
    def extent(self) -> np.ndarray:
        """Points (N, 2) all over the part, its faint portions and its shadow included."""
        return self._located(self._faint_mask)

    @property
    def bounds(self) -> np.ndarray:
        """The top left and bottom right (2, 2) of `extent`."""
        return np.array(
            [self.extent.min(axis=0) - self._pixel / 2, self.extent.max(axis=0) + self._pixel / 2]
        )

    def covers(self, points: np.ndarray, faintly: bool = False) -> np.ndarray:
        """Which of `points` (..., 2) lie on the part, or `faintly` within its extent."""
        return self._sampled((self._faint_mask if faintly else self._mask)[..., None], points)[..., 0]

    @cached_property
    def polar(self) -> np.ndarray:
        """The part on rings about its centre, (ANGLES, 3 * RINGS). The product of two is a correlation."""
        radii = (np.arange(RINGS, dtype=np.float32)[:, None] + 0.5) / RINGS
        angles = np.linspace(0, 2 * np.pi, ANGLES, endpoint=False)[:, None, None]
        offsets = np.dstack([np.cos(angles), np.sin(angles)]) * radii * POLAR_REACH * self.radius
        rings = self._sampled((self.pixels - self.ground) * self._mask[..., None], self.centre + offsets)
        rings *= np.sqrt(radii)  # each ring counts by its area
        varying = rings - rings.mean(axis=0)
        length = math.hypot(np.linalg.norm(varying), ROUND_NOISE * np.linalg.norm(rings), 1e-6)
        return varying.reshape(ANGLES, -1) / length

    @cached_property
    def _contrast(self) -> np.ndarray:
        """Each pixel's difference from the ground, as a share of the part's greatest."""
        differences = self.pixels - self.ground
        lengths = np.sqrt(np.einsum("yxc,yxc->yx", differences, differences)) + 1e-6
        return lengths / lengths[self.allowed].max()

    @cached_property
    def _mask(self) -> np.ndarray:
        return self._solid(LEVEL)

    @cached_property
    def _faint_mask(self) -> np.ndarray:
        return self._solid(FAINT_LEVEL)

    @cached_property
    def _points(self) -> np.ndarray:
        return self._located(self._mask)

    @property
    def _pixel(self) -> np.ndarray:
        return np.divide(self.region[2:], self.allowed.shape[::-1])

    def _located(self, mask: np.ndarray) -> np.ndarray:
        return (np.argwhere(mask)[:, ::-1] + 0.5) * self._pixel + self.region[:2]

    def _sampled(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """`values` (h, w, C) at `points` (..., 2), and zeros outside the region."""
        cells = np.floor((points - self.region[:2]) / self._pixel).astype(int).clip(-1, values.shape[1::-1])
        return np.pad(values, ((0, 1), (0, 1), (0, 0)))[cells[..., 1], cells[..., 0]]

    def _solid(self, level: float) -> np.ndarray:
        """The areas with this much contrast, without dust and with their holes filled. It is never empty."""
        if self.fills:
            return self.allowed
        labels, _ = label_areas(self.allowed & (self._contrast >= level))
        sizes = np.bincount(labels[labels > 0])
        part = (sizes >= SPECK * sizes.max())[labels]
        gaps, _ = label_areas(~part)
        return part | ~np.isin(gaps, _rim(gaps))


def region_between(low: np.ndarray, high: np.ndarray, bounds: Region) -> Region:
    """The region that holds two corners (x, y), as far as it lies within `bounds`. It is never empty."""
    start, end = np.array(bounds[:2]), np.add(bounds[:2], bounds[2:])
    corner = np.floor(low).clip(start, end - 1).astype(int)
    return Region(*corner.tolist(), *(np.ceil(high).clip(corner + 1, end).astype(int) - corner).tolist())


def _rim(grid: np.ndarray) -> np.ndarray:
    return np.concatenate([grid[0], grid[-1], grid[1:-1, 0], grid[1:-1, -1]])


def _surroundings(corners: np.ndarray, frame: Region) -> Region:
    low, high = corners
    margin = SURROUND * max(high - low)
    return region_between(low - margin, high + margin, frame)


def _found_mask(crop: Crop, region: Region, size: Size) -> np.ndarray:
    """The finder's mask, half a cell wider, on `size` pixels that cover `region`."""
    mask = np.asarray(crop.mask, np.float32)
    corner = np.subtract(region[:2], crop.region[:2])
    box = 1 + np.array([corner, corner + region[2:]]) * mask.shape[::-1] / crop.size
    padded = Image.fromarray(np.pad(mask, 1))
    drawn = padded.transform(size, Image.Transform.EXTENT, box.ravel().tolist(), Image.Resampling.BILINEAR)
    return np.asarray(drawn) >= min(1e-3, np.max(np.asarray(drawn)))

"""Alignment: bringing parts whose poses differ into one upright window."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from edgefsl.images import Region
from edgefsl.images.resize import Size
from edgefsl.locating.crop import Crop
from edgefsl.locating.silhouette import ANGLES, Silhouette, region_between

MAX_FIXED_SHIFT = 0.05  # of the crop's side: parts that move less are within the search's reach as they lie
MIN_CORRELATION = 0.7  # with the template: parts that match it less have no angle of their own
MIN_TURN_GAIN = 0.1  # of correlation: parts that gain less from a turn are upright already
TEMPLATE_PARTS = 12  # each is compared with every other
MARGIN = 0.1  # radii of ground around the part
SAME_GROUND = 30  # grey levels between a close-up's ground and the empty scene
POSE_MEASURES = 11
SILHOUETTE_SIDE = 64  # cells
CORNERS = np.array([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])  # of a window, as columns


class Placed(NamedTuple):
    """A part's pixels, and where they came from."""

    pixels: np.ndarray  # (H, W, 3) uint8
    region: Region  # the crop's
    window: np.ndarray  # (2, 3) maps (u, v, 1), from 0 to 1 across and down `pixels`, to the source's (x, y)
    pose: np.ndarray  # (POSE_MEASURES,) its place, size, shape and angle; NaN where that was not measured
    silhouette: np.ndarray  # (h, w) bool, at any scale: where in `pixels` the part lies, or should lie

    @classmethod
    def as_it_lies(cls, crop: Crop, size: Size) -> "Placed":
        window = np.column_stack([np.diag(crop.size), crop.region[:2]]).astype(float)
        return cls(
            crop.pixels(size), crop.region, window, np.full(POSE_MEASURES, np.nan), np.ones((1, 1), bool)
        )


@dataclass(frozen=True, eq=False)
class Alignment:
    """Centres a part on its outline, turns it to match a template, and crops to it."""

    template: np.ndarray  # the upright part's `Silhouette.polar`. If all zeros, parts are not turned.
    radii: np.ndarray  # (2,) the usual `_relative_radius`
    scene: np.ndarray  # (3,) the colour of the empty scene, if some examples are close-ups; or NaN
    box: np.ndarray  # (2, 2) the window's top left and bottom right, in radii from the part's centre
    silhouette: np.ndarray  # (SILHOUETTE_SIDE, SILHOUETTE_SIDE) bool: where in the window good parts lie

    @classmethod
    def learn(cls, good: Iterable[Crop], empty: Crop | None) -> "Alignment | None":
        """None if the parts have no outline, or keep one pose."""
        outlines, scene = [], np.full(3, np.nan)
        for crop in good:
            outlines.append(Silhouette.of(crop))
            if empty and crop.mask is None and crop.image.size != empty.image.size:
                scene = np.median(empty.pixels((8, 8)), axis=(0, 1))
        # Objects that are found may lie anywhere, whatever the examples show.
        will_be_found = not np.isnan(scene).all() or any(outline.is_found for outline in outlines)
        if not will_be_found and np.mean([outline.stands_out for outline in outlines]) <= 0.5:
            return None
        outlines = [_on_scene(outline, scene) for outline in outlines]
        template = _template(outlines)
        if not (will_be_found or template.any() or _shift(outlines) > MAX_FIXED_SHIFT):
            return None

        radii = np.ma.median(np.ma.masked_invalid(list(map(_relative_radius, outlines))), axis=0).filled(
            np.nan
        )
        parts = [(one, _axes(one, _angle(one, template), radii)) for one in outlines]
        points = np.concatenate([(one.extent - one.centre) @ np.linalg.inv(axes).T for one, axes in parts])
        # A close-up that the part fills has no ground to give a margin.
        margin = 0 if any(outline.fills for outline in outlines) else MARGIN
        box = np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
        cells = [(one, cell_centres(_window(one, axes, box), (SILHOUETTE_SIDE,) * 2)) for one, axes in parts]
        # What is faint in every example belongs to the part. Shadows move as it turns.
        silhouette = np.any([one.covers(centres) for one, centres in cells], axis=0)
        silhouette |= np.all([one.covers(centres, faintly=True) for one, centres in cells], axis=0)
        return cls(template, radii, scene, box, silhouette)

    @property
    def turns(self) -> bool:
        return bool(self.template.any())

    def place(self, crop: Crop, size: Size) -> Placed:
        """The upright part, at `size`."""
        outline = _on_scene(Silhouette.of(crop), self.scene)
        angle, frame = _angle(outline, self.template), outline.frame
        window = _window(outline, _axes(outline, angle, self.radii), self.box)
        place = np.full(2, np.nan) if outline.is_found else (outline.centre - frame[:2]) / frame[2:]
        shape = np.log([outline.axes[1] / outline.axes[0], math.sqrt(outline.area) / outline.radius])
        # Twice the angle is the same both ways round, which a symmetric part can't tell apart.
        turn = [function(times * angle) for function in (math.cos, math.sin) for times in (1, 2)]
        pose = np.hstack([place, np.log(_relative_radius(outline)), shape, turn, crop.cut_off])
        silhouette = self.silhouette | outline.covers(cell_centres(window, (SILHOUETTE_SIDE,) * 2))
        return Placed(_warped(crop.at(frame), window, size), crop.region, window, pose, silhouette)


def cell_centres(window: np.ndarray, grid: Size) -> np.ndarray:
    """Where `window` puts the centres (rows, columns, 2) of a grid of (columns, rows) cells."""
    across, down = np.meshgrid(*((np.arange(count) + 0.5) / count for count in grid))
    return np.dstack([across, down]) @ window[:, :2].T + window[:, 2]


def _on_scene(outline: Silhouette, scene: np.ndarray) -> Silhouette:
    """A close-up that does not show the part on the empty scene's ground is all part."""
    if outline.is_found or np.isnan(scene).all():
        return outline
    if outline.stands_out and np.abs(outline.ground - scene).max() < SAME_GROUND:
        return outline
    return replace(outline, ground=scene, fills=True)


def _angle(outline: Silhouette, template: np.ndarray) -> float:
    """How far the part is turned from upright, clockwise in radians."""
    return (
        2 * math.pi * int(_correlations(outline.polar, template).argmax()) / ANGLES if template.any() else 0
    )


def _axes(outline: Silhouette, angle: float, radii: np.ndarray) -> np.ndarray:
    """The matrix from the upright part's radii to source pixels.

    An outline's own size jitters, so it gives the scale only where no example does: after close-ups.
    """
    usual = radii[int(outline.is_found)] * math.sqrt(outline.frame.area)
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin], [sin, cos]]) * (outline.radius if math.isnan(usual) else usual)


def _window(outline: Silhouette, axes: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.column_stack([axes * (box[1] - box[0]), outline.centre + axes @ box[0]])


def _relative_radius(outline: Silhouette) -> np.ndarray:
    """As a share of its frame: first for a part that was given, second for one that was found. One is NaN."""
    return np.where(np.arange(2) == outline.is_found, outline.radius / math.sqrt(outline.frame.area), np.nan)


def _shift(outlines: Sequence[Silhouette]) -> float:
    """How far the parts move, as a share of the frame's side."""
    places = np.array([(one.bounds.mean(axis=0) - one.frame[:2]) / one.frame[2:] for one in outlines])
    return float(np.median(np.linalg.norm(places - np.median(places, axis=0), axis=1)))


def _template(outlines: Sequence[Silhouette]) -> np.ndarray:
    """The parts' mean, with its long axis upright. Zeros if turning does not bring them together."""
    polars = np.stack([outline.polar for outline in outlines[:TEMPLATE_PARTS]])
    pairs = np.stack([_correlations(polars, polar) for polar in polars])
    typical = int(np.median(pairs.max(axis=2), axis=1).argmax())
    best, as_given = pairs[typical].max(axis=1), pairs[typical, :, 0]
    if np.median(best) < MIN_CORRELATION or np.quantile(best - as_given, 0.75) < MIN_TURN_GAIN:
        return np.zeros_like(polars[0])
    across, down = np.linalg.eigh(np.cov(outlines[typical].extent.T, ddof=0))[1][:, 1]
    turns = pairs[typical].argmax(axis=1) + round(math.atan2(-across, down) / (2 * math.pi) * ANGLES)
    return np.mean([np.roll(polar, -turn, axis=0) for polar, turn in zip(polars, turns, strict=True)], axis=0)


def _correlations(polars: np.ndarray, template: np.ndarray) -> np.ndarray:
    """Of each of `polars` with `template` turned by each angle, (..., ANGLES)."""
    spectra = np.fft.rfft(polars, axis=-2) * np.fft.rfft(template, axis=0).conj()
    return np.fft.irfft(spectra.sum(axis=-1), ANGLES)


def _warped(crop: Crop, window: np.ndarray, size: Size) -> np.ndarray:
    """What `window` covers, at `size`. Beyond the crop, its edge repeats."""
    corners = window @ CORNERS
    low, high = corners.min(axis=1), corners.max(axis=1)
    region = region_between(low, high, crop.region)
    # Pillow's transform has no antialiasing, so the pixels are first resized to the nearest power of two.
    scale = 2.0 ** round(math.log2(math.prod(size) / abs(np.linalg.det(window[:, :2]))) / 2)
    width, height = (max(round(scale * side), 1) for side in region[2:])
    scales = np.divide((width, height), region[2:])
    beyond = np.array([region[:2] - low, high - region[:2] - region[2:]]).clip(0)
    before, after = np.ceil(beyond * scales).astype(int) + 1
    padding = (before[1], after[1]), (before[0], after[0]), (0, 0)
    image = Image.fromarray(np.pad(crop.at(region).pixels((width, height)), padding, "edge"))
    matrix = np.column_stack([window[:, :2] / size, window[:, 2] - region[:2]]) * scales[:, None]
    matrix[:, 2] += before
    return np.asarray(
        image.transform(size, Image.Transform.AFFINE, matrix.ravel().tolist(), Image.Resampling.BILINEAR)
    )

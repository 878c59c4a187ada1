"""Finder: an object is an anomaly of the empty scene. docs/reference/finding.md gives the method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.images import Region
from edgefsl.images.resize import Size
from edgefsl.inspection.learner import input_size
from edgefsl.locating.background import Background, activate
from edgefsl.locating.crop import Crop
from edgefsl.locating.differences import BLOCK, BlockImage
from edgefsl.locating.outlines import FAINT, Outline, find_outlines

RESOLUTION_SHARE = 0.66  # an object is much larger than a defect; 448 gives 384×224 for a wide frame
SMALL = 64  # pixels of the finder's input
MAX_TYPICAL = 4  # empty frames that are kept as pixels


@dataclass(frozen=True, eq=False)
class Finder:
    """Finds the objects in frames of one scene. It works from any thread."""

    background: Background
    typical: np.ndarray  # (N, H, W, 3) uint8: some empty frames, at the size that frames are searched at

    @classmethod
    def learn(cls, graph: PatchEncoder, empty: Sequence[Crop], resolution: int) -> "Finder":
        """From one or more views of the empty scene, all of one shape."""
        size = input_size([empty[0].size], round(RESOLUTION_SHARE * resolution), graph.layout)
        activate(graph, size)
        rows = np.linspace(0, len(empty) - 1, min(len(empty), MAX_TYPICAL)).round().astype(int)
        typical = [empty[row].pixels(size) for row in rows.tolist()]
        background = Background.learn(graph, lambda row: empty[row].pixels(size), len(empty), typical)
        return cls(background, np.stack(typical))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Finder":
        """Raises ValueError or KeyError if they are damaged."""
        typical = arrays["typical"]
        if typical.dtype != np.uint8 or typical.shape[3:] != (3,) or not typical.size:
            raise ValueError("its frames of the empty scene are damaged")
        return cls(Background.from_arrays(arrays), typical)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {**self.background.to_arrays(), "typical": self.typical}

    @property
    def size(self) -> Size:
        return self.typical.shape[2], self.typical.shape[1]

    def activate(self, graph: PatchEncoder) -> None:
        """Build all that the first frame would."""
        activate(graph, self.size)
        self.background.heat(graph, self.typical[0])

    def find(self, graph: PatchEncoder, frame: Crop) -> list[Crop]:
        """A crop for each object in `frame`, from left to right."""
        pixels = frame.pixels(self.size)
        heat = self.background.heat(graph, pixels)
        if heat.max() <= FAINT:
            return []
        outlines = find_outlines(BlockImage(pixels), self._most_like(pixels), heat)
        return sorted((self._crop(frame, outline) for outline in outlines), key=lambda crop: crop.region)

    @cached_property
    def _empty_frames(self) -> list[BlockImage]:
        return [BlockImage(pixels) for pixels in self.typical]

    def _most_like(self, pixels: np.ndarray) -> BlockImage:
        differences = np.abs(self.typical[:, ::8, ::8].astype(np.int16) - pixels[::8, ::8])
        return self._empty_frames[differences.sum(axis=(1, 2, 3)).argmin()]

    def _crop(self, frame: Crop, outline: Outline) -> Crop:
        mask = outline.mask.repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)
        near = BLOCK * np.array([outline.left, outline.top])
        far = near + mask.shape[::-1]
        cut_off = bool((near == 0).any() or (far == self.size).any())
        # An edge marks the ground's block too. That would be much of a small object's crop, so it is trimmed.
        trim = 1 if max(mask.shape) > SMALL else BLOCK
        if min(mask.shape) > 4 * trim:
            mask, near, far = mask[trim:-trim, trim:-trim], near + trim, far - trim
        near, far = near * frame.size // self.size, -(-far * frame.size // self.size)
        region = Region(*(near + frame.region[:2]).tolist(), *(far - near).tolist())
        return replace(frame, region=region, mask=mask, cut_off=cut_off)

"""Telling cheaply whether a scene has changed."""

import numpy as np
from PIL import Image

from edgefsl.video.frames import Frame

ROWS = 270  # about as many rows of a frame are sampled, and columns at the same step
CELL = 5  # samples each way, whose mean evens out the sensor's noise
TOLERANCE = 6  # of a cell's mean, in 255ths


def samples(frame: Frame) -> list[np.ndarray]:
    """An even grid of each channel's values."""
    planes = frame.planes()
    step = max(min(planes[0].shape) // ROWS, 1) if planes else 1
    return [np.ascontiguousarray(plane[::step, ::step]) for plane in planes]


class Scene:
    """A coarse copy of a frame, to compare later frames with."""

    def __init__(self, frame: Frame) -> None:
        planes = samples(frame)
        # Data of more than 8 bits may use any part of its range, so no change in it is known to be small.
        self._cells = [
            np.asarray(Image.fromarray(plane).reduce(CELL), np.int16)
            for plane in planes
            if plane.dtype == np.uint8
        ]

    def matches(self, other: "Scene") -> bool:
        """Whether no cell of any channel differs by more than noise would make it."""
        if not self._cells or [cells.shape for cells in self._cells] != [
            cells.shape for cells in other._cells
        ]:
            return False
        pairs = zip(self._cells, other._cells, strict=True)
        return all(np.abs(ours - theirs).max() <= TOLERANCE for ours, theirs in pairs)

"""Telling cheaply whether a scene has changed."""

import numpy as np

from edgefsl.video.frames import Frame

CELLS = 45  # along a frame's shorter side
ROWS_PER_CELL = 4  # the others are not read
MIN_ROW_STEP = 2  # keeps a small frame's cells large enough to even out the sensor's noise
TOLERANCE = 5  # of a cell's mean, in 255ths


class SceneCounter:
    """Numbers the scenes of one source: a frame that differs from the first of its scene starts the next."""

    def __init__(self) -> None:
        self._number = 0
        self._first: Sketch | None = None

    def mark(self, frame: Frame) -> None:
        sketch = Sketch(frame)
        if not (self._first and sketch.matches(self._first)):
            self._number, self._first = self._number + 1, sketch
        frame.scene_number = self._number

    def interrupt(self) -> None:
        """Frames were lost, and anything may have passed in them."""
        self._first = None


class Sketch:
    """A coarse copy of a frame, to compare later frames with."""

    def __init__(self, frame: Frame) -> None:
        # Data of more than 8 bits may use any part of its range, so no change in it is known to be small.
        planes = [plane for plane in frame.planes() if plane.dtype == np.uint8]
        step = max(min(planes[0].shape) // (CELLS * ROWS_PER_CELL), MIN_ROW_STEP) if planes else 0
        self._means = np.concatenate([_cell_means(plane, step) for plane in planes] or [np.empty(0)])

    def matches(self, other: "Sketch") -> bool:
        """Whether no cell of any channel differs by more than noise would make it."""
        comparable = 0 < len(self._means) == len(other._means)
        return comparable and bool(np.abs(self._means - other._means).max() <= TOLERANCE)


def _cell_means(plane: np.ndarray, row_step: int) -> np.ndarray:
    side = row_step * ROWS_PER_CELL
    height, width = (length - length % side for length in plane.shape)
    rows = plane[:height:row_step, :width].reshape(height // side, ROWS_PER_CELL, width)
    sums = rows.sum(axis=1, dtype=np.uint16).reshape(-1, side).astype(np.float32)
    return sums @ np.full(side, 1 / (side * ROWS_PER_CELL), np.float32)

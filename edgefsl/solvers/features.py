"""What an encoder gives and a head takes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

THUMBNAIL_SIDE = 16


def thumbnails_of(pixels: np.ndarray) -> np.ndarray:
    """The box-filtered thumbnails (N, 16, 16, 3) of the network's input (N, height, width, 3), both uint8."""
    count, height, width, channels = pixels.shape
    if min(height, width) < THUMBNAIL_SIDE:
        return thumbnails_of(pixels.repeat(2, axis=1).repeat(2, axis=2))
    down, across = height // THUMBNAIL_SIDE, width // THUMBNAIL_SIDE
    whole = pixels[:, : down * THUMBNAIL_SIDE, : across * THUMBNAIL_SIDE]
    # One axis at a time, rows first: NumPy adds whole rows far faster than it reduces short runs.
    bands = whole.reshape(count, THUMBNAIL_SIDE, down, across * THUMBNAIL_SIDE * channels).sum(2, np.uint16)
    cells = bands.reshape(count, THUMBNAIL_SIDE, THUMBNAIL_SIDE, across, channels).astype(np.float32)
    return np.rint(np.full(across, 1 / (down * across), np.float32) @ cells).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Features:
    """The features of N images. Every part has one row an image; a part that was not asked for is None."""

    pooled: np.ndarray  # (N, D) float32 vectors of unit length
    patches: np.ndarray | None = None  # (N, ...) patch maps
    thumbnails: np.ndarray | None = None  # (N, 16, 16, 3) uint8, which tell near-duplicates and blank images

    def __len__(self) -> int:
        return len(self.pooled)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> "Features":
        parts = (getattr(self, part.name) for part in fields(self))
        return Features(*(None if part is None else part[rows] for part in parts))  # type: ignore[arg-type]

    @staticmethod
    def concatenate(batches: Sequence["Features"]) -> "Features":
        """The rows of one batch or more, with the parts that all of them have."""
        joined = {}
        for part in fields(Features):
            arrays = [getattr(batch, part.name) for batch in batches]
            if all(array is not None for array in arrays):
                joined[part.name] = np.concatenate(arrays)
        return Features(**joined)

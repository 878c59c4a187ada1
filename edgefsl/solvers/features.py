"""What an encoder gives and a head takes."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    """The features of N images. Each array has one row an image."""

    pooled: np.ndarray  # (N, D) float32 vectors of unit length
    thumbnails: np.ndarray | None = None  # (N, 16, 16, 3) uint8, which tell near-duplicates

    def __len__(self) -> int:
        return len(self.pooled)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> "Features":
        thumbnails = None if self.thumbnails is None else self.thumbnails[rows]
        return Features(self.pooled[rows], thumbnails)

    @staticmethod
    def concatenate(batches: Sequence["Features"]) -> "Features":
        """The pooled vectors of one batch or more, and their thumbnails if every batch has them."""
        pooled = np.concatenate([batch.pooled for batch in batches])
        thumbnails = [batch.thumbnails for batch in batches if batch.thumbnails is not None]
        return Features(pooled, np.concatenate(thumbnails) if len(thumbnails) == len(batches) else None)

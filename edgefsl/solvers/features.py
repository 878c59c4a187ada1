"""What an encoder gives and a head takes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True, eq=False)
class Features:
    """The features of N images. Every part has one row an image; a part that was not asked for is None."""

    pooled: np.ndarray  # (N, D) float32 vectors of unit length
    patches: np.ndarray | None = None  # (N, ...) patch maps
    blank: np.ndarray | None = None  # (N,) true for an image of one flat colour, such as a covered lens gives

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

"""Matches: what the search for good patches finds in some images."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import numpy as np

# The rows of an image's descriptor. The last two are the mean and deviation of its patches' features.
DESCRIPTOR_ROWS = 5
MEAN_RESIDUAL, PEAK_RESIDUAL, PEAK_PATCH, MEAN, SPREAD = range(DESCRIPTOR_ROWS)


@dataclass(frozen=True, eq=False)
class Matches:
    """Each array has a row for each of N images."""

    scores: np.ndarray  # (N,) the logarithm of the mean heat of the worst patches
    broad_scores: np.ndarray  # (N,) likewise over more patches, and by the bank's search alone
    descriptors: np.ndarray  # (N, DESCRIPTOR_ROWS, D)
    heat: np.ndarray  # (N, h, w) how unlike the good ones each patch is
    # What `Placed` says of each
    regions: np.ndarray  # (N, 4)
    windows: np.ndarray  # (N, 2, 3)
    poses: np.ndarray  # (N, POSE_MEASURES)

    @classmethod
    def concatenate(cls, batches: Iterable["Matches"]) -> "Matches":
        """The rows of one batch or more."""
        return cls(*map(np.concatenate, zip(*(batch.to_arrays().values() for batch in batches), strict=True)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Matches":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> "Matches":
        return Matches(*(array[rows] for array in self.to_arrays().values()))

    def unit(self, *rows: int) -> np.ndarray:
        """Some rows of each descriptor, with equal weight, as one vector of unit length."""
        parts = self.descriptors[:, rows]
        parts = parts / np.maximum(np.linalg.norm(parts, axis=2, keepdims=True), 1e-12)
        return parts.reshape(len(self), len(rows) * parts.shape[2]) / np.float32(math.sqrt(len(rows)))

    @property
    def overall(self) -> np.ndarray:
        """What each image is like as a whole, (N, 2D)."""
        return np.hstack([self.descriptors[:, MEAN], self.descriptors[:, SPREAD]])

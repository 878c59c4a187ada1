"""The search in place: a patch may only match good ones that lay where it does, or one cell away.

The bank's search finds a patch wherever it lay, so to that a missing piece looks like the ground beside it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgefsl.inspection.bank import EXCLUDED

PLACE_SIZE = 20  # good patches kept for each cell
SHIFTS = list(np.ndindex(3, 3))


@dataclass(frozen=True, eq=False)
class Places:
    """Good patches for each cell of the grid, in their K principal components."""

    mean: np.ndarray  # (D,)
    basis: np.ndarray  # (D, K)
    patches: np.ndarray  # (h, w, N, K) float16
    owners: np.ndarray  # (h, w, N) the example that each came from

    def __post_init__(self) -> None:
        if self.patches.shape != (*self.owners.shape, self.basis.shape[1]) or self.owners.ndim != 3:
            raise ValueError("the arrays of its patches in place differ in size")

    @classmethod
    def of(cls, mean: np.ndarray, basis: np.ndarray, views: Sequence[tuple[int, np.ndarray]]) -> "Places":
        """From `views`, each an example's number and its patches (h, w, D)."""
        patches = np.stack([(patches - mean) @ basis for _, patches in views], axis=2)
        kept = _farthest_in_each_cell(patches, min(PLACE_SIZE, len(views)))
        owners = np.array([owner for owner, _ in views], np.int32)[kept]
        return cls(mean, basis, np.take_along_axis(patches, kept[..., None], 2).astype(np.float16), owners)

    def search(self, patches: np.ndarray, without: Sequence[int] = ()) -> tuple[np.ndarray, np.ndarray]:
        """For unit `patches` (h, w, D): the squared distance to the nearest, and its components (h, w, K).

        The examples `without` are out of reach.
        """
        height, width, depth = patches.shape
        keys, offsets = self._keys
        if without:
            offsets = offsets + np.float32(EXCLUDED) * np.isin(self.owners, without)

        # Each cell's good patches meet its nine neighbouring queries at once, so they are read only once.
        queries = np.zeros((height + 2, width + 2, self.basis.shape[1]), np.float32)
        queries[1:-1, 1:-1] = (patches.reshape(-1, depth) @ self.basis).reshape(height, width, -1)
        queries -= self.mean @ self.basis
        around = np.stack([queries[y : y + height, x : x + width] for y, x in SHIFTS], axis=2)
        costs = offsets[:, :, None] - around @ keys
        slots = costs.argmin(axis=3)
        lowest = np.take_along_axis(costs, slots[..., None], 3)[..., 0]

        by_query = np.full((len(SHIFTS), height + 2, width + 2), np.inf, np.float32)
        for shift, (y, x) in enumerate(SHIFTS):
            by_query[shift, y : y + height, x : x + width] = lowest[..., shift]
        by_query = by_query[:, 1:-1, 1:-1]
        shifts = by_query.argmin(axis=0)
        rows, columns = np.indices((height, width)) + 1 - np.array(np.divmod(shifts, 3))
        # What the components can't express is as unlike every good patch, so it counts in full.
        distances = 1 - 2 * (patches @ self.mean) + self.mean @ self.mean + 2 * by_query.min(axis=0)
        return distances, keys[rows, columns, :, slots[rows, columns, shifts]]

    @cached_property
    def _keys(self) -> tuple[np.ndarray, np.ndarray]:
        """The patches as columns (h, w, K, N), and half their squared lengths (h, w, N)."""
        keys = np.ascontiguousarray(self.patches.swapaxes(2, 3), np.float32)
        return keys, np.square(keys).sum(axis=2) / 2


def _farthest_in_each_cell(patches: np.ndarray, count: int) -> np.ndarray:
    """`farthest_points` for every cell of `patches` (h, w, N, K) at once, as indices (h, w, count)."""
    products = patches @ patches.swapaxes(2, 3)
    lengths = products.diagonal(axis1=2, axis2=3)
    rows, columns = np.indices(patches.shape[:2])
    distances, chosen = np.full(lengths.shape, np.inf), [np.zeros_like(rows)]
    for _ in range(1, count):
        last = rows, columns, chosen[-1]
        distances = np.minimum(distances, lengths + lengths[last][..., None] - 2 * products[last])
        chosen.append(distances.argmax(axis=2))
    return np.dstack(chosen)

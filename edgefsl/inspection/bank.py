"""A bank of patches for the patch graph to search, after PatchCore (arxiv.org/abs/2106.08265)."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

BANK_SIZE = 2048  # patches; the graph needs a multiple of 16
SEARCH_COMPONENTS = 64  # the nearest patch is found in these, and the distance to it is then taken in full
CORESET_COMPONENTS = 32
POOL_SIZE = 16_384  # patches gathered before each reduction: the time is linear, and the memory fixed
BASIS_PATCHES = 4000  # enough to estimate the principal components
EXCLUDED = 1e4  # an offset that puts a patch out of the search's reach


class Normalisation(NamedTuple):
    """How the patch graph centres and scales raw patch features."""

    centre: np.ndarray  # (D,) the good examples' mean feature
    scales: np.ndarray  # (D,) which give each block of the network the same weight

    @classmethod
    def of(cls, moments: np.ndarray, channels: Sequence[int]) -> "Normalisation":
        """From each good example's mean and mean square (S, 2, D), and the width of each block."""
        centre, squares = moments.mean(axis=0)
        energies = np.add.reduceat(squares, np.cumsum([0, *channels[:-1]]))
        return cls(centre, np.repeat(np.maximum(energies, 1e-12) ** -0.5, channels))


@dataclass(frozen=True, eq=False)
class Bank:
    """Patches of good parts, with the normalisation that they went through."""

    centre: np.ndarray  # (D,)
    scales: np.ndarray  # (D,)
    basis: np.ndarray  # (D, SEARCH_COMPONENTS)
    patches: np.ndarray  # (B, D)
    owners: np.ndarray  # (B,) the example that each patch came from

    def __post_init__(self) -> None:
        rows, width = self.patches.shape
        shapes = self.centre.shape, self.scales.shape, self.basis.shape[:-1], self.owners.shape
        if shapes != ((width,), (width,), (width,), (rows,)):
            raise ValueError("the arrays of its bank of patches differ in size")

    @classmethod
    def empty(cls, normalisation: Normalisation, size: int = BANK_SIZE) -> "Bank":
        """A bank of zeros, for runs that only extract features."""
        width = len(normalisation.centre)
        basis, patches = np.zeros((width, SEARCH_COMPONENTS)), np.zeros((size, width))
        return cls(*normalisation, basis, patches, np.zeros(size, int))

    @classmethod
    def of(cls, normalisation: Normalisation, views: Iterable[tuple[int, np.ndarray]], size: int) -> "Bank":
        """A coreset of `size` patches from `views`, each an example's number and its patches (P, D)."""
        pool = np.empty((POOL_SIZE, len(normalisation.centre)), np.float32)
        owners, count = np.empty(POOL_SIZE, np.int32), 0
        for owner, patches in views:
            for part in np.array_split(patches, math.ceil(len(patches) / BANK_SIZE)):
                if count + len(part) > POOL_SIZE:
                    kept, count = _coreset(pool[:count], size)[1], size
                    pool[:count], owners[:count] = pool[kept], owners[kept]
                pool[count : count + len(part)], owners[count : count + len(part)] = part, owner
                count += len(part)
        basis, kept = _coreset(pool[:count], size)
        return cls(*normalisation, basis, pool[kept].astype(np.float16), owners[kept])

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Bank":
        return cls(*(arrays[field.name] for field in fields(cls)))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def inputs(self) -> dict[str, np.ndarray]:
        """The graph's inputs. They are read-only, so a GPU keeps its copy from one frame to the next."""
        bank, basis = self.patches.astype(np.float32), self.basis.astype(np.float32)
        keys = (bank @ basis).T
        arrays = {"centre": self.centre, "scales": self.scales, "basis": basis, "keys": keys, "bank": bank}
        arrays["offsets"] = np.square(keys).sum(axis=0) / 2
        inputs = {name: np.array(array, np.float32, order="C") for name, array in arrays.items()}
        for array in inputs.values():
            array.flags.writeable = False
        return inputs

    def inputs_without(self, owners: Sequence[int]) -> dict[str, np.ndarray]:
        """`inputs`, with some examples' patches out of the search's reach."""
        if not owners:
            return self.inputs
        offsets = self.inputs["offsets"] + np.float32(EXCLUDED) * np.isin(self.owners, owners)
        return self.inputs | {"offsets": offsets}


def _coreset(patches: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The principal components of `patches`, and the indices of `size` that cover them best."""
    basis = _principal_components(patches[:: max(1, len(patches) // BASIS_PATCHES)])
    return basis, farthest_points(patches @ basis[:, :CORESET_COMPONENTS], size)


def _principal_components(rows: np.ndarray) -> np.ndarray:
    """The leading ones as columns, padded with zeros if the rows have fewer dimensions."""
    centred = rows - rows.mean(axis=0)
    vectors = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :SEARCH_COMPONENTS]
    return np.pad(vectors, ((0, 0), (0, SEARCH_COMPONENTS - vectors.shape[1])))


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """The indices of `count` points, each the farthest from those before. They repeat once points run out."""
    lengths = np.square(points).sum(axis=1, keepdims=True)
    ones = np.ones_like(lengths)
    # With these columns added, one product gives the squared distances from a point to all the others.
    left, right = np.hstack([-2 * points, lengths, ones]), np.hstack([points, ones, lengths]).T.copy()
    distances = np.full(len(points), np.inf, points.dtype)
    chosen = np.zeros(count, np.intp)
    for step in range(1, count):
        np.minimum(distances, left[chosen[step - 1]] @ right, out=distances)
        chosen[step] = distances.argmax()
    return chosen

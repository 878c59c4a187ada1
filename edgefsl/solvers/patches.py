"""A bank of good patches for the patch graph to search, after PatchCore (arxiv.org/abs/2106.08265)."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np

BANK_SIZE, TURNED_BANK_SIZE = 2048, 4096  # patches; parts at any angle have many more that differ
SEARCH_COMPONENTS = 64  # the nearest patch is found in these, and the distance to it is then taken in full
CORESET_COMPONENTS = 32
POOL_SIZE = 16_384  # patches gathered before each reduction: the time is linear, and the memory fixed
BASIS_PATCHES = 4000
EXCLUDED = 1e4  # an offset that no patch can overcome
CHANCE_DISTANCE = 0.1  # as a share of how far a turn moves an example
MAX_TURNED_DISTANCE = 0.8  # as a share of the upright distance, for parts that lie at any angle
TOP_PATCHES = 5  # the worst, which give an image its score
BACKGROUND_SHARE = 0.7  # of the median distance, which noise and compression raise everywhere alike
MIN_HEAT = 1e-4  # keeps log scores finite

# The rows of an image's descriptor. The last two are the mean and deviation of its patches' features.
DESCRIPTOR_ROWS = 5
MEAN_RESIDUAL, PEAK_RESIDUAL, PEAK_PATCH, MEAN, SPREAD = range(DESCRIPTOR_ROWS)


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
    def empty(cls, normalisation: Normalisation) -> "Bank":
        """A bank of zeros, for runs that only extract features."""
        width = len(normalisation.centre)
        basis, patches = np.zeros((width, SEARCH_COMPONENTS)), np.zeros((BANK_SIZE, width))
        return cls(*normalisation, basis, patches, np.zeros(BANK_SIZE, int))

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

    def inputs_without(self, owner: int) -> dict[str, np.ndarray]:
        """`inputs`, with one example's patches out of the search's reach."""
        offsets = self.inputs["offsets"] + np.float32(EXCLUDED) * (self.owners == owner)
        return self.inputs | {"offsets": offsets}


@dataclass(frozen=True, eq=False)
class Matches:
    """What the search of a bank finds in N images."""

    scores: np.ndarray  # (N,) the logarithm of the mean heat of the worst patches
    descriptors: np.ndarray  # (N, DESCRIPTOR_ROWS, D)
    heat: np.ndarray | None = None  # (N, h, w), kept only for queries

    @classmethod
    def of(cls, outputs: Mapping[str, np.ndarray], bank: Bank) -> "Matches":
        """From the patch graph's outputs for one image."""
        distances, (mean, square) = outputs["distances"], outputs["moments"]
        heat = np.maximum(distances - np.float32(BACKGROUND_SHARE) * np.median(distances), MIN_HEAT)
        score = math.log(np.sort(heat, axis=None)[-TOP_PATCHES:].mean())
        overall = np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))]) * bank.scales
        descriptor = np.concatenate([outputs["descriptor"], overall], dtype=np.float32)
        return cls(np.array([score], np.float32), descriptor[None], heat[None])

    @classmethod
    def concatenate(cls, batches: Iterable["Matches"]) -> "Matches":
        """The scores and descriptors of one batch or more."""
        scores, descriptors = zip(*((batch.scores, batch.descriptors) for batch in batches), strict=True)
        return cls(np.concatenate(scores), np.concatenate(descriptors))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], name: str) -> "Matches":
        return cls(arrays[f"{name}_scores"], arrays[f"{name}_descriptors"])

    def to_arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}_scores": self.scores, f"{name}_descriptors": self.descriptors}

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> "Matches":
        return Matches(
            self.scores[rows], self.descriptors[rows], None if self.heat is None else self.heat[rows]
        )

    def unit(self, *rows: int) -> np.ndarray:
        """Some rows of each descriptor, with equal weight, as one vector of unit length."""
        parts = self.descriptors[:, rows]
        parts = parts / np.maximum(np.linalg.norm(parts, axis=2, keepdims=True), 1e-12)
        return parts.reshape(len(self), len(rows) * parts.shape[2]) / np.float32(math.sqrt(len(rows)))

    @property
    def overall(self) -> np.ndarray:
        """What each image is like as a whole, (N, 2D)."""
        return np.hstack([self.descriptors[:, MEAN], self.descriptors[:, SPREAD]])


class References(NamedTuple):
    """What inspection learns from the good examples."""

    size: tuple[int, int]  # the width and height of the patch graph's input
    bank: Bank
    rows: np.ndarray  # (G,) the places, among the good examples, of those that set the threshold
    good: Matches  # of those, each with its own patches left out of the bank. Of a lone one, a degraded copy.
    degraded: Matches  # of a degraded copy of each, searched for in the same way

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "References":
        bank = Bank(*(arrays[field.name] for field in fields(Bank)))
        good, degraded = Matches.from_arrays(arrays, "good"), Matches.from_arrays(arrays, "degraded")
        return cls(tuple(arrays["size"].tolist()), bank, arrays["rows"], good, degraded)

    def to_arrays(self) -> dict[str, np.ndarray]:
        bank = {field.name: getattr(self.bank, field.name) for field in fields(Bank)}
        matches = self.good.to_arrays("good") | self.degraded.to_arrays("degraded")
        return {"size": np.array(self.size), "rows": self.rows, **bank, **matches}


def lie_at_any_angle(upright: np.ndarray, turned: np.ndarray) -> bool:
    """Whether turning an example brings it much closer to a quarter of the others, or more.

    Args:
        upright: The scaled mean feature of each example, (S, D).
        turned: Those of the first R examples at each of T angles, (R, T, D).
    """
    ratios = []
    for index, views in enumerate(turned):
        others = np.delete(upright, index, axis=0)
        as_given = np.square(others - upright[index]).sum(axis=1)
        at_best = np.square(others[:, None] - views).sum(axis=2).min(axis=1)
        # Between examples that are nearly the same, a turn can come closer by chance.
        floor = CHANCE_DISTANCE * np.square(views - upright[index]).sum(axis=1).mean() + 1e-12
        ratios.append((at_best + floor) / (as_given + floor))
    return bool(np.quantile(ratios, 0.25) < MAX_TURNED_DISTANCE)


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

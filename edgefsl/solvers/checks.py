"""Checks on the arrays that a caller hands to `solve`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgefsl.errors import InputError

UNIT_TOLERANCE = 1e-5
MAX_COPIED = 2**25  # numbers


class ScaledRows:
    """A large array whose rows become float32 of length 1 as they are read, so it is never copied whole."""

    def __init__(self, rows: np.ndarray, lengths: np.ndarray) -> None:
        self._rows, self._lengths = rows, lengths[:, None]
        self.shape = rows.shape

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, which_rows: Any) -> np.ndarray:
        rows = self._rows[which_rows]
        scaled = np.empty(rows.shape, np.float32)
        return np.divide(rows, self._lengths[which_rows], out=scaled, casting="same_kind")


Rows = np.ndarray | ScaledRows


def unit_rows(features: ArrayLike, name: str) -> Rows:
    """`features` as (N, D) float32 rows of length 1. Rows that are so already are not copied."""
    rows = _matrix(features, name)
    if rows.dtype == np.float32 and (np.abs(np.einsum("nd,nd->n", rows, rows) - 1) < UNIT_TOLERANCE).all():
        return rows
    lengths = np.sqrt(np.einsum("nd,nd->n", rows, rows, dtype=np.float64, casting="same_kind"))
    for faulty, fault in (~np.isfinite(lengths), "holds NaN or infinity"), (lengths == 0, "is all zeros"):
        if faulty.any():
            raise InputError(f"row {faulty.argmax()} of the {name} features {fault}")
    scaled = ScaledRows(rows, lengths)
    return scaled if rows.size > MAX_COPIED else scaled[:]


def _matrix(features: ArrayLike, name: str) -> np.ndarray:
    try:
        rows = np.asarray(features)
    except ValueError as error:
        raise InputError(f"the {name} features are not a rectangular array") from error
    if rows.dtype.kind not in "biuf":
        raise InputError(f"the {name} features must be real numbers, not {rows.dtype}")
    if rows.ndim != 2 or not rows.shape[1]:
        raise InputError(f"the {name} features must have shape (images, dimensions), not {rows.shape}")
    return rows


def class_indices(labels: Iterable[Any], examples: int) -> np.ndarray:
    """Each label's place (S,) among the sorted classes."""
    if isinstance(labels, str | bytes | set | dict):
        raise InputError(f"labels must be a sequence, one for each example, not a {type(labels).__name__}")
    try:
        names = list(labels.tolist() if hasattr(labels, "tolist") else labels)
        places = {name: place for place, name in enumerate(sorted(set(names)))}
    except TypeError as error:
        raise InputError("labels must be a flat sequence of strings, or of numbers") from error
    if len(names) != examples:
        raise InputError(f"there are {len(names)} labels for {examples} support features")
    if not examples:
        raise InputError("the support set is empty: each class needs at least one example")
    if any(name != name for name in places):
        raise InputError("a label is NaN")
    return np.array([places[name] for name in names])

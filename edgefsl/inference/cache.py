"""Keeping what takes long to learn in the support set, so that its file spares the next load."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol, TypeVar

import numpy as np

from edgefsl.support.support_set import Derived

Arrays = Mapping[str, np.ndarray]


class Storable(Protocol):
    def to_arrays(self) -> Arrays: ...


Learnt = TypeVar("Learnt", bound=Storable)


class DerivedCache:
    """Reads from a support set's `derived` arrays, and collects in `used` those that still hold."""

    def __init__(self, stored: Mapping[str, Derived]) -> None:
        self._stored = stored
        self.used: dict[str, Derived] = {}

    def get(
        self, name: str, key: str, parse: Callable[[Arrays], Learnt], learn: Callable[[], Learnt]
    ) -> Learnt:
        """What was stored under this name and key, or else what `learn` gives."""
        if (stored := self._stored.get(name)) and stored.key == key:
            with suppress(KeyError, ValueError):  # damaged, and learnt again
                learnt, self.used[name] = parse(stored.arrays), stored
                return learnt
        self.used[name] = Derived(key, learn().to_arrays())
        return parse(self.used[name].arrays)  # exactly what a later load gets

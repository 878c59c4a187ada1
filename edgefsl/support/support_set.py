"""A classifier's examples with their features. A change makes a new set, so readers need no lock."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edgefsl.bundle import Bundle, Preprocessing, cached_path
from edgefsl.errors import InputError
from edgefsl.images import Levels, Region, levels_for_examples
from edgefsl.images.discover import normal_label
from edgefsl.solvers import Head, fit
from edgefsl.solvers.inductive import support_head
from edgefsl.solvers.novelty import Novelty
from edgefsl.support.example import Example

if TYPE_CHECKING:
    from edgefsl.encoder import Encoder


@dataclass(frozen=True)
class Model:
    """What made a set's features. Features of two models can be compared only if the models are equal."""

    weights: str
    preprocessing: Preprocessing
    dimension: int
    name: str = field(compare=False)
    file: str | None = field(compare=False)  # the bundle, unless the name alone finds it
    spread: float = field(compare=False)

    @classmethod
    def of(cls, bundle: Bundle) -> "Model":
        about = bundle.manifest
        file = None if bundle.path == cached_path(about.name) else str(bundle.path.resolve())
        return cls(about.weights, about.preprocessing, about.dimension, about.name, file, about.spread)

    def __str__(self) -> str:
        return f"{self.name} (weights {self.weights[:8]}, {self.preprocessing.size} px)"


@dataclass(frozen=True, eq=False)
class Adaptation:
    head: Head
    unlabelled: np.ndarray  # (U, D), kept so that the head can follow a change of examples


@dataclass(frozen=True, eq=False)
class SupportSet:
    model: Model
    roi: Region | None
    examples: tuple[Example, ...]
    features: np.ndarray  # (S, D), a row for each example
    levels: Levels | None = None
    adaptation: Adaptation | None = None

    @classmethod
    def empty(cls, model: Model, roi: Region | None) -> "SupportSet":
        return cls(model, roi, (), np.empty((0, model.dimension), np.float32))

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({example.label for example in self.examples}))

    @cached_property
    def targets(self) -> np.ndarray:
        index = {label: position for position, label in enumerate(self.classes)}
        return np.array([index[example.label] for example in self.examples], np.intp)

    @cached_property
    def head(self) -> Head:
        """The classifier for an image that is judged alone."""
        return self.adaptation.head if self.adaptation else support_head(self.features, self.targets)

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.features, self.targets, self.model.spread)

    def holding(
        self, examples: Iterable[Example], encoder: "Encoder", progress: bool = False
    ) -> "SupportSet":
        """The set of exactly `examples`. Only those that this set has no valid features for are embedded."""
        kept = _distinct(examples)
        levels = levels_for_examples([example.extent for example in kept])
        rows = {
            example.id: row
            for example, row in zip(self.examples, self.features, strict=True)
            if example.extent is None or levels == self.levels
        }
        new = [example for example in kept if example.id not in rows]
        encoding = encoder.encode([example.decoded() for example in new], levels=levels, progress=progress)
        rows.update(zip((example.id for example in new), encoding.features, strict=True))
        features = np.array([rows[example.id] for example in kept], np.float32).reshape(
            -1, self.model.dimension
        )
        changed = SupportSet(self.model, self.roi, kept, features, levels)
        return changed.adapted_to(self.adaptation.unlabelled) if self.adaptation else changed

    def adapted_to(self, unlabelled: np.ndarray) -> "SupportSet":
        if not (len(unlabelled) and self.examples):
            return replace(self, adaptation=None)
        return replace(self, adaptation=Adaptation(fit(self.features, self.targets, unlabelled), unlabelled))

    def of_class(self, label: str) -> list[Example]:
        found = [example for example in self.examples if example.label == normal_label(label)]
        if not found:
            raise InputError(f"there is no class named {label}")
        return found

    def find(self, key: str) -> Example:
        """The one example with this id, this path, or a path that ends so."""
        parts = Path(key).parts
        found = [
            example
            for example in self.examples
            if key == example.id or Path(example.name).parts[-len(parts) :] == parts
        ]
        if len(found) != 1:
            ids = ", ".join(example.id for example in found[:5])
            raise InputError(
                f"several examples match {key}: use an id ({ids})" if ids else f"no example is {key}"
            )
        return found[0]


def _distinct(examples: Iterable[Example]) -> tuple[Example, ...]:
    """Each image once, in an order that file names have no part in."""
    by_id: dict[str, Example] = {}
    for example in examples:
        first = by_id.setdefault(example.id, example)
        if first.label != example.label:
            raise InputError(
                f"{example.name} in class {example.label} is the same image as {first.name} "
                f"in class {first.label}: remove one of them"
            )
    return tuple(sorted(by_id.values(), key=lambda example: (example.label, example.id)))

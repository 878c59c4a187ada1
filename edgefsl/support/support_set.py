"""A classifier's examples and settings, as plain data. A change makes a new set, so readers need no lock."""

import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edgefsl._util import choices
from edgefsl.bundle import Bundle, Preprocessing, cached_path
from edgefsl.errors import InputError
from edgefsl.images import Framing, Region
from edgefsl.images.framing import ExampleForm
from edgefsl.images.intensity import IntensityWindow
from edgefsl.images.resize import Size
from edgefsl.solvers.features import Features
from edgefsl.support.example import Example, class_for

log = logging.getLogger(__name__)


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


@dataclass(frozen=True)
class Settings:
    """The choices that are saved with a classifier. A file that lacks one has its default."""

    reject: bool = False
    min_confidence: float = 0.0
    false_rejects: float = choices.DEFAULT_FALSE_REJECTS
    resolution: int = choices.DEFAULT_RESOLUTION
    # These classes need not have examples yet.
    normal: str | None = None  # of good parts
    idle: str | None = None  # of the empty scene

    def __post_init__(self) -> None:
        if self.reject not in (True, False):
            raise InputError(f"reject must be True or False, not {self.reject!r}")
        ranges = {
            "min_confidence": (float, 0, 1),
            "false_rejects": (float, choices.MIN_FALSE_REJECTS, choices.MAX_FALSE_REJECTS),
            "resolution": (int, choices.MIN_RESOLUTION, choices.MAX_RESOLUTION),
        }
        for name, (kind, low, high) in ranges.items():
            value = getattr(self, name)
            if not (isinstance(value, Real) and low <= float(value) <= high):
                raise InputError(f"{name} must be from {low} to {high}, not {value!r}")
            object.__setattr__(self, name, kind(value))  # JSON takes no NumPy number
        labels = [class_for(label, ()).casefold() for label in (self.normal, self.idle) if label is not None]
        if len(set(labels)) < len(labels):
            raise InputError(f"{self.normal} cannot be both the normal class and the idle one")

    def overridden(self, **given: Any) -> "Settings":
        """With those of the `given` settings that are not None."""
        given = {name: value for name, value in given.items() if value is not None}
        return replace(self, **given) if given else self


class Derived(NamedTuple):
    """Arrays that take long to work out, and are saved with the examples."""

    key: str  # a hash of what they were worked out from
    arrays: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class SupportSet:
    """Everything that a classifier was taught, and that its file keeps."""

    model: Model
    roi: Region | None = None
    frame_size: Size | None = None  # of the frames that `roi` counts pixels of
    window: IntensityWindow | None = None
    examples: tuple[Example, ...] = ()
    unlabelled: np.ndarray | None = None  # (U, D) features of the images that the head is adapted to
    settings: Settings = Settings()
    derived: Mapping[str, Derived] = field(default_factory=dict)

    @property
    def crop(self) -> tuple[Region | None, Size | None]:
        return self.roi, self.frame_size

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({example.label for example in self.examples}))

    @cached_property
    def targets(self) -> np.ndarray:
        """Each example's place among the classes, (S,)."""
        index = {label: position for position, label in enumerate(self.classes)}
        return np.array([index[example.label] for example in self.examples], np.intp)

    @cached_property
    def is_embedded(self) -> bool:
        """Whether every example has its features."""
        return all(example.features is not None for example in self.examples)

    @cached_property
    def features(self) -> Features:
        """A row for each example. The set must be embedded."""
        rows = [example.features for example in self.examples if example.features is not None]
        assert len(rows) == len(self.examples)
        return Features.concatenate(rows or [Features(np.empty((0, self.model.dimension), np.float32))])

    @cached_property
    def example_framing(self) -> Framing:
        """How an example is read."""
        return Framing(self.roi, self.frame_size, self.window)

    @cached_property
    def framing(self) -> Framing:
        """How a query is read: as an example is, and then checked against the examples' form."""
        seen = [example.appearance for example in self.examples]
        form = ExampleForm(
            all_grey=all(one and one.grey for one in seen) and not all(one and one.flat for one in seen),
            any_8_bit=not all(example.is_high_bit_depth for example in self.examples),
            brightest=max((one.brightest if one else 255 for one in seen), default=255),
        )
        return replace(self.example_framing, form=form)

    @cached_property
    def idle(self) -> str | None:
        """The class of the empty scene, if it has examples."""
        label = self.settings.idle and class_for(self.settings.idle, self.classes)
        return label if label in self.classes else None

    @cached_property
    def normal(self) -> str | None:
        """The class that inspection takes for good parts: the one that is named, or else a lone one."""
        if self.settings.normal:
            return class_for(self.settings.normal, self.classes)
        others = [label for label in self.classes if label != self.idle]
        return others[0] if len(others) == 1 else None

    @cached_property
    def defects(self) -> list[Example]:
        """The examples that inspection takes for defects."""
        return [example for example in self.examples if example.label not in (self.normal, self.idle)]

    @cached_property
    def _keys(self) -> dict[str, str]:
        """For each kind of derived arrays, a hash of what they are worked out from."""

        def key(examples: list[Example], other: object) -> str:
            reading = self.model.weights, self.model.preprocessing, *self.crop, (self.window or ())[:2]
            described = repr((reading, [(example.label, example.id) for example in examples], (other,)))
            return hashlib.sha256(described.encode()).hexdigest()[:16]

        good = [one for label in (self.normal, self.idle) for one in self.examples if one.label == label]
        references = key(good, self.settings.resolution)
        everything = key(self.defects, references)
        return {"references": references, "defects": everything, "calibration": everything}

    def is_current(self, name: str) -> bool:
        """Whether there are derived arrays of this name, and they hold for these examples and settings."""
        return name in self.derived and self.derived[name].key == self._keys[name]

    def calibration(self, inspect: bool) -> np.ndarray | None:
        """The scores that set the threshold of inspection, or else of novelty, if there are any."""
        arrays = self.derived["calibration"].arrays if self.is_current("calibration") else {}
        return arrays.get("scores" if inspect else "novelty")

    def with_derived(self, name: str, arrays: Mapping[str, np.ndarray] | None) -> "SupportSet":
        """With `arrays`, which were worked out from this set, in place of any others of this name."""
        others = {other: kept for other, kept in self.derived.items() if other != name}
        added = {} if arrays is None else {name: Derived(self._keys[name], arrays)}
        return replace(self, derived=others | added)

    def with_examples(self, examples: Iterable[Example]) -> "SupportSet":
        """The set of exactly `examples`, each once, sorted by label and id, so that names do not matter."""
        kept = tuple(sorted(distinct(examples).values(), key=lambda example: (example.label, example.id)))
        frame_size = self.frame_size or (_commonest_size(kept) if self.roi else None)
        return replace(self, examples=kept, frame_size=frame_size)

    def with_roi(self, roi: Region | None, frame: Region | None) -> "SupportSet":
        """With a region that was drawn on `frame`, by default on the examples' frames."""
        if roi and frame:
            try:
                roi.box_within(frame[2:])
            except ValueError as error:
                raise InputError(f"the frame is too small: {error}") from None
        return self.reframed(roi=roi, frame_size=roi and (frame[2:] if frame else self.frame_size))

    def without(self, examples: Iterable[Example]) -> "SupportSet":
        return self.with_examples(set(self.examples) - set(examples))

    def updated(self, examples: Iterable[Example]) -> "SupportSet":
        """With `examples` in the places of those that have their ids and labels."""
        by_id = {example.id: example for example in examples}
        return replace(self, examples=tuple(by_id.get(one.id, one) for one in self.examples))

    def reframed(self, **changes: Any) -> "SupportSet":
        """With another model, roi, frame size or window. Features that no longer hold are dropped."""
        new = replace(self, **changes)
        if self.unlabelled is not None and (new.model, new.crop) != (self.model, self.crop):
            log.warning("The adaptation belongs to the old model or roi, and is left out: adapt again")
            new = replace(new, unlabelled=None)
        is_same = (new.model, new.crop, new.window) == (self.model, self.crop, self.window)
        return new if is_same else new.with_examples(new.adopted(self, self.examples))

    def adopted(self, origin: "SupportSet | None", examples: Iterable[Example]) -> list[Example]:
        """Examples of the set `origin`, less any features and statistics that do not hold in this one."""
        same_crop = origin is not None and origin.crop == self.crop
        same_input = origin is not None and same_crop and origin.model == self.model
        same_window = origin is not None and (origin.window or ())[:2] == (self.window or ())[:2]
        adopted = []
        for example in examples:
            if not same_input or (example.is_high_bit_depth and not same_window):
                example.check_detail(self.roi, self.model.preprocessing.size)
                statistics = example.statistics if same_crop or example.reduced else None
                example = replace(example, statistics=statistics, appearance=None, features=None)
            adopted.append(example)
        return adopted

    def of_class(self, label: str) -> list[Example]:
        """The examples of one class."""
        name = class_for(label, self.classes)
        if name not in self.classes:
            raise InputError(f"there is no class named {label}")
        return [example for example in self.examples if example.label == name]

    def find(self, key: str) -> Example:
        """The one example with this id, this path, or a path that ends so."""
        parts = Path(key).parts
        found = [example for example in self.examples if example.id == key] or [
            example for example in self.examples if Path(example.name).parts[-len(parts) :] == parts
        ]
        if len(found) != 1:
            ids = ", ".join(example.id for example in found[:5])
            raise InputError(
                f"several examples match {key}: use an id ({ids})" if ids else f"no example is {key}"
            )
        return found[0]


def distinct(examples: Iterable[Example]) -> dict[str, Example]:
    """The first example with each id. One image in two classes is an error."""
    by_id: dict[str, Example] = {}
    for example in examples:
        first = by_id.setdefault(example.id, example)
        if first.label != example.label:
            raise InputError(
                f"{example.name} in class {example.label} is the same image as {first.name} "
                f"in class {first.label}: remove one of them"
            )
    return by_id


def _commonest_size(examples: Iterable[Example]) -> Size | None:
    """The commonest size of the examples' sources, and of several such the largest."""
    counts = Counter(example.size for example in examples if not example.reduced)
    return max(counts, key=lambda size: (counts[size], size), default=None)

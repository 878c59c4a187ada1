"""A classifier's examples and settings, as plain data. A change makes a new set, so readers need no lock."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from edgefsl._util.labels import class_for
from edgefsl.bundle import Bundle, Preprocessing, cached_path
from edgefsl.errors import InputError
from edgefsl.images import Framing
from edgefsl.images.framing import ExampleForm, same_shape
from edgefsl.images.intensity import IntensityWindow, choose_window
from edgefsl.images.resize import Size
from edgefsl.solvers.features import Features
from edgefsl.support.calibration import Calibration
from edgefsl.support.example import Example, Row, digest, embedding_of, rows_of
from edgefsl.support.settings import Settings


@dataclass(frozen=True)
class Model:
    """What made a set's features. Features of two models can be compared only if the models are equal."""

    weights: str
    preprocessing: Preprocessing
    dimension: int
    name: str = field(compare=False)
    file: str | None = field(compare=False)  # the bundle, unless the name alone finds it
    spread: float = field(compare=False)
    has_patches: bool = field(default=True, compare=False)

    @classmethod
    def of(cls, bundle: Bundle) -> "Model":
        about = bundle.manifest
        file = None if bundle.path == cached_path(about.name) else str(bundle.path.resolve())
        identity = about.weights, about.preprocessing, about.dimension
        return cls(*identity, about.name, file, about.spread, bundle.patch_layout is not None)

    def __str__(self) -> str:
        return f"{self.name} (weights {self.weights[:8]}, {self.preprocessing.size} px)"


class Derived(NamedTuple):
    """Arrays that take long to work out, and are saved with the examples."""

    key: str  # a hash of what they were worked out from, which tells whether they still hold
    arrays: Mapping[str, np.ndarray]


class Adaptation(NamedTuple):
    key: str  # a hash of how the images were read
    features: np.ndarray  # (U, D), of unlabelled images


@dataclass(frozen=True, eq=False)
class SupportSet:
    """Everything that a classifier was taught, and that its file keeps. No property runs a network."""

    model: Model
    settings: Settings = field(default_factory=Settings)
    examples: tuple[Example, ...] = ()
    calibration: Calibration | None = None
    adaptation: Adaptation | None = None
    derived: Mapping[str, Derived] = field(default_factory=dict)  # a cache, by name

    # Classes and their roles

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({example.label for example in self.examples}))

    @cached_property
    def idle(self) -> str | None:
        """The class of the empty scene, if it has examples."""
        label = self.settings.idle and class_for(self.settings.idle, self.classes)
        return label if label in self.classes else None

    @cached_property
    def normal(self) -> str | None:
        """The class of good parts: the one that is named, or a lone one under `reject`. Otherwise None."""
        if self.settings.normal:
            return class_for(self.settings.normal, self.classes)
        others = [label for label in self.classes if label != self.idle]
        return others[0] if len(others) == 1 and self.settings.reject and self.allows_patches else None

    @property
    def inspects(self) -> bool:
        return self.normal is not None

    @cached_property
    def allows_patches(self) -> bool:
        return self.model.has_patches and not any(example.reduced for example in self.examples)

    @property
    def wants_finding(self) -> bool:
        return bool(self.idle and self.settings.find and not self.settings.has_regions)

    @cached_property
    def empty_frames(self) -> list[Example]:
        """What the finder learns from: the idle examples of the commonest shape. Empty unless finding."""
        if not (self.wants_finding and self.allows_patches):
            return []
        frames = [example for example in self.examples if example.label == self.idle and not example.region]
        size = commonest_size(frames)
        return [example for example in frames if size and same_shape(example.size, size)]

    @property
    def classified(self) -> list[Example]:
        """The examples that a crop is compared with. What the finder finds is never the empty scene."""
        return [one for one in self.examples if not (self.empty_frames and one.label == self.idle)]

    @cached_property
    def _scene_sizes(self) -> set[Size]:
        return {example.size for example in self.empty_frames}

    def is_close_up(self, example: Example) -> bool:
        return bool(self.empty_frames) and example.size not in self._scene_sizes

    def is_searched(self, example: Example) -> bool:
        """Whether the finder crops this example."""
        return example.size in self._scene_sizes and example.label != self.idle

    # How images are read

    @cached_property
    def window(self) -> IntensityWindow | None:
        return choose_window([one.measurement and one.measurement.statistics for one in self.examples])

    @cached_property
    def example_framing(self) -> Framing:
        """How an example is read."""
        return Framing(self.settings.roi, self.settings.frame_size, self.window)

    @cached_property
    def framing(self) -> Framing:
        """How a query is read: as an example is, and then checked against the examples' form."""
        seen = [example.embedding.area for example in self.examples if example.embedding]
        form = ExampleForm(
            all_grey=all(one.grey for one in seen) and not all(one.flat for one in seen),
            any_8_bit=not all(example.is_high_bit_depth for example in self.examples),
            brightest=max((one.brightest for one in seen), default=255),
        )
        return replace(self.example_framing, form=form)

    # Keys, which tell whether something that was worked out still holds

    @cached_property
    def area_key(self) -> str:
        return digest(self.settings.roi, self.settings.frame_size, self.settings.ignore)

    @cached_property
    def layout_key(self) -> str:
        """Of the model, and of how every image is cut."""
        model, settings = self.model, self.settings
        layout = self.area_key, settings.regions, settings.grid
        return digest(model.weights, model.preprocessing, layout, bool(self.empty_frames))

    @cached_property
    def finder_key(self) -> str:
        frames = [example.id for example in self.empty_frames]
        return digest(self.layout_key, (self.window or ())[:2], frames, self.settings.resolution)

    def key_of(self, example: Example) -> str:
        """Of how this example is read."""
        if self.is_searched(example):
            return self.finder_key
        window = digest((self.window or ())[:2]) if example.is_high_bit_depth else ""
        return self.layout_key + window + ("close-up" if self.is_close_up(example) else "")

    @property
    def adaptation_key(self) -> str | None:
        return self.adaptation and digest(
            self.adaptation.key, xxhash.xxh3_64_hexdigest(self.adaptation.features.tobytes())
        )

    @cached_property
    def digest(self) -> str:
        """Of all that was taught. Sets with the same digest give the same answers."""
        examples = [(example.label, example.id) for example in self.examples]
        calibration = self.calibration and self.calibration.key
        return digest(self.layout_key, self.settings, examples, calibration, self.adaptation_key)

    def is_embedded(self, example: Example) -> bool:
        embedding = example.embedding
        return bool(
            embedding and embedding.key == self.key_of(example) and (embedding.exact or not self.inspects)
        )

    # Features, with a row for each crop of each example. The examples must be embedded.

    @cached_property
    def features(self) -> Features:
        rows = [embedding_of(example).features for example in self.examples]
        return Features.concatenate(rows or [Features(np.empty((0, self.model.dimension), np.float32))])

    @cached_property
    def owners(self) -> np.ndarray:
        """The index of each row's example."""
        counts = [len(embedding_of(example).crops) for example in self.examples]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def targets(self) -> np.ndarray:
        """The index of each row's class."""
        index = {label: position for position, label in enumerate(self.classes)}
        return np.array([index[example.label] for example in self.examples], np.intp)[self.owners]

    @property
    def unlabelled(self) -> np.ndarray | None:
        """The features (U, D) that the classifier is adapted to, if they were read as queries are now."""
        adaptation = self.adaptation
        return adaptation.features if adaptation and adaptation.key == self.layout_key else None

    # The calibration

    def anchors(self, classes: Iterable[str]) -> dict[str, tuple[str, ...]]:
        return {label: tuple(example.id for example in self.of_class(label)) for label in classes}

    def calibration_rows(self, classes: Collection[str]) -> list[Row]:
        """The crops of its images of these classes. An example, or a scene with no object, does not count."""
        if not self.calibration:
            return []
        heirs, taught = self.calibration.classes_among(self.examples), {one.id for one in self.examples}
        images = (
            one for one in self.calibration.images if heirs.get(one.label) in classes and one.id not in taught
        )
        return rows_of(image for image in images if embedding_of(image).found != 0)

    def calibration_ratio(self, measure: str, classes: Collection[str]) -> float | None:
        """What a format 2 calibration multiplies the threshold on this measure by, if it still applies."""
        calibration = self.calibration
        if not calibration or calibration.ratio_of != measure:
            return None
        return (
            calibration.ratio
            if set(calibration.classes_among(self.examples).values()) & set(classes)
            else None
        )

    # Changes

    @property
    def stored(self) -> tuple[Example, ...]:
        """The examples, and the calibration's images."""
        return self.examples + (self.calibration.images if self.calibration else ())

    def with_examples(self, examples: Iterable[Example]) -> "SupportSet":
        """The set of exactly `examples`, each once, sorted by label and id, so that names do not matter."""
        kept = tuple(sorted(distinct(examples).values(), key=lambda example: (example.label, example.id)))
        return replace(self, examples=kept).with_settings(self.settings)

    def with_settings(self, settings: Settings) -> "SupportSet":
        """Regions that came with no frame size get that of the examples, as soon as there are any."""
        if settings.areas and not settings.frame_size:
            settings = replace(settings, frame_size=commonest_size(self.examples))
        return self if settings == self.settings else replace(self, settings=settings)

    def with_derived(self, derived: Mapping[str, Derived]) -> "SupportSet":
        is_same = derived.keys() == self.derived.keys() and all(
            derived[name] is self.derived[name] for name in derived
        )
        return self if is_same else replace(self, derived=derived)

    def renamed(self, label: str, new_label: str) -> "SupportSet":
        """With another name for a class, which may have a role and no examples yet."""
        names = {
            *self.classes,
            *(class_for(role, self.classes) for role in (self.settings.normal, self.settings.idle) if role),
        }
        if (old := class_for(label, names)) not in names:
            raise InputError(f"there is no class named {label}")
        if (new := class_for(new_label, names - {old})) in names - {old}:
            raise InputError(f"there is a class named {new} already: to merge the two, move the examples")
        examples = (replace(one, label=new) if one.label == old else one for one in self.examples)
        return self.with_examples(examples).with_settings(self.settings.renamed({old: new}))

    def without(self, examples: Iterable[Example]) -> "SupportSet":
        return self.with_examples(set(self.examples) - set(examples))

    def updated(self, changed: Mapping[Example, Example]) -> "SupportSet":
        """With new values for some of what is `stored`. Their ids and labels must stay the same."""
        if not changed:
            return self
        calibration = self.calibration
        if calibration:
            calibration = replace(
                calibration, images=tuple(changed.get(one, one) for one in calibration.images)
            )
        return replace(
            self, examples=tuple(changed.get(one, one) for one in self.examples), calibration=calibration
        )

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


def commonest_size(examples: Iterable[Example]) -> Size | None:
    """The commonest size of the examples' sources, and of several such the largest."""
    counts = Counter(example.size for example in examples if not example.reduced)
    return max(counts, key=lambda size: (counts[size], size), default=None)

"""Changes to a support set that run the network. Each gives a new set, whose examples all have features."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl.encoder import Encoder
from edgefsl.images import NamedImage, as_sources
from edgefsl.images.datasets import find_classes
from edgefsl.support.example import Example, class_for
from edgefsl.support.reading import NewExample, with_statistics
from edgefsl.support.support_set import SupportSet, distinct

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Enroller:
    encoder: Encoder
    progress: bool

    def added(
        self, support: SupportSet, arrivals: Iterable[NewExample], count: int
    ) -> tuple[SupportSet, list[Example]]:
        """The set with `count` more examples, and those. Each is embedded as it is read, so none pile up."""
        examples: list[Example] = []
        rows: list[int] = []  # the examples that the network is given
        replaced: set[str] = set()

        def inputs() -> Iterator[np.ndarray]:
            for example, ready, former_ids in arrivals:
                replaced.update(former_ids)
                examples.append(replace(example, appearance=ready.appearance) if ready else example)
                if ready:
                    rows.append(len(examples) - 1)
                    yield ready.pixels

        features = self.encoder.run(inputs(), count)
        frame_size = support.with_examples(examples).frame_size
        for row, index in enumerate(rows):
            # Until the frame size was settled, the roi was taken in each image's own pixels.
            if frame_size in (support.frame_size, examples[index].size):
                examples[index] = replace(examples[index], features=features[row : row + 1])

        new, old = distinct(examples), {one.id: one for one in support.examples if one.id not in replaced}
        for key in new.keys() & old.keys():
            new[key] = old[key] if old[key].label == new[key].label else _moved(old[key], new[key])
        support = self.embedded(support.with_examples({**old, **new}.values()))
        return support, [example for example in support.examples if example.id in new]

    def reframed(self, old: SupportSet, **changes: Any) -> SupportSet:
        """The set with another model or region. Whatever that affects is embedded again."""
        new = replace(old, **changes)
        if (new.model, new.roi, new.frame_size) != (old.model, old.roi, old.frame_size):
            if old.unlabelled is not None:
                log.warning("The adaptation belongs to the old model or roi, and is left out: adapt again")
            new = replace(new, unlabelled=None)
            new = self.embedded(new.with_examples(new.adopted(old, old.examples)))
        return new

    def embedded(self, support: SupportSet) -> SupportSet:
        """`support`, with its window chosen and features for every example."""
        support = with_statistics(support)
        lacking = [example for example in support.examples if example.features is None]
        encoding = self.encoder.encode(lacking, support.example_framing, progress=self.progress)
        return support.updated(
            replace(example, appearance=encoding.appearances[row], features=encoding.features[row : row + 1])
            for row, example in enumerate(lacking)
        )


def labelled_sources(folder: StrPath, classes: Sequence[str]) -> list[tuple[str, NamedImage]]:
    """The images of a labelled folder, each with the class that its label means among `classes`."""
    found = find_classes(folder)
    labels = classes_for(set(found), classes)
    return [(labels[label], source) for label, paths in found.items() for source in as_sources(list(paths))]


def classes_for(labels: set[str], classes: Sequence[str]) -> dict[str, str]:
    """The class that each label means. Labels that come together stay apart, whatever their case."""
    others = [name for name in classes if name not in labels]
    return {label: label if label in classes else class_for(label, others) for label in labels}


def _moved(old: Example, new: Example) -> Example:
    log.info("%s was in class %s, and is now in %s", new.name, old.label, new.label)
    return replace(old, label=new.label, name=new.name)

"""Reading images as examples, and embedding them. Each step gives a new support set."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl._util.parallel import map_on_threads
from edgefsl.encoder import Encoder
from edgefsl.errors import ImageError
from edgefsl.images import NamedImage, NetworkInput, as_sources, read_each, read_input
from edgefsl.images.datasets import find_classes
from edgefsl.images.intensity import choose_window
from edgefsl.images.sources import blaming
from edgefsl.solvers.features import thumbnails_of
from edgefsl.support.example import Example, classes_for
from edgefsl.support.format_1 import former_ids
from edgefsl.support.packing import Spool
from edgefsl.support.support_set import SupportSet, distinct

log = logging.getLogger(__name__)

READ_AHEAD = 64  # examples


class NewExample(NamedTuple):
    example: Example
    ready: NetworkInput | None = None  # None if it is enrolled already, or depends on the other examples
    replaces: Sequence[str] = ()  # the ids that the same image has if it comes from a format 1 file


def labelled_sources(folder: StrPath, classes: Sequence[str]) -> list[tuple[str, NamedImage]]:
    """The images of a labelled folder, each with the class that its label means among `classes`."""
    found = find_classes(folder)
    labels = classes_for(set(found), classes)
    return [(labels[label], source) for label, paths in found.items() for source in as_sources(list(paths))]


@contextmanager
def reading_examples(
    labelled: Sequence[tuple[str, NamedImage]], support: SupportSet, progress: bool
) -> Iterator[Iterator[NewExample | ImageError]]:
    """Start to read (label, image) pairs for `support`, on other threads."""
    preprocessing, framing, spool = support.model.preprocessing, support.example_framing, Spool()
    enrolled = {example.id for example in support.examples}
    reductions = {example.reduced for example in support.examples if example.reduced}

    def read(pair: tuple[str, NamedImage]) -> NewExample:
        label, source = pair
        with blaming(source.name):
            image = source.decoded()
            example, ready, replaces = Example.of(label, source, image, spool), None, []
        with suppress(ImageError):  # a roi in another frame's pixels
            replaces = [key for reduction in reductions for key in former_ids(source, reduction)]
        if example.id not in enrolled and not image.is_high_bit_depth:
            with suppress(ValueError):  # raised later, once the frame size is settled
                ready = NetworkInput.of(example, framing.crop(image), preprocessing, framing)
        return NewExample(example, ready, replaces)

    with read_each(labelled, read, READ_AHEAD, "Embedding examples" if progress else None) as results:
        yield results


def enrolled(
    support: SupportSet, arrivals: Iterable[NewExample | ImageError], count: int, encoder: Encoder
) -> tuple[SupportSet, set[str]]:
    """The set with `count` more examples, and their ids. Those that are ready are embedded as they come."""
    examples: list[Example] = []
    rows: list[int] = []  # the examples that the network is given
    replaced: set[str] = set()

    def inputs() -> Iterator[np.ndarray]:
        for arrival in arrivals:
            if isinstance(arrival, ImageError):
                raise ImageError(arrival.source, f"{arrival.reason}; replace or remove this example")
            example, ready, replaces = arrival
            replaced.update(replaces)
            examples.append(replace(example, appearance=ready.appearance) if ready else example)
            if ready:
                rows.append(len(examples) - 1)
                yield ready.pixels

    features = encoder.run(inputs(), count)
    frame_size = support.with_examples(examples).frame_size
    for row, index in enumerate(rows):
        # Until the frame size was settled, the roi was taken in each image's own pixels.
        if frame_size in (support.frame_size, examples[index].size):
            examples[index] = replace(examples[index], features=features[row : row + 1])

    new, kept = distinct(examples), {one.id: one for one in support.examples if one.id not in replaced}
    for example in new.values():
        if (old := kept.setdefault(example.id, example)).label != example.label:
            log.info("%s was in class %s, and is now in %s", example.name, old.label, example.label)
            kept[example.id] = replace(old, label=example.label, name=example.name)
    return support.with_examples(kept.values()), set(new)


def embedded(support: SupportSet, encoder: Encoder, progress: bool) -> SupportSet:
    """`support`, with the intensity window that suits its examples, and features for each of them."""

    def measured(example: Example) -> Example:
        return replace(example, statistics=support.example_framing.read(example).statistics)

    lacking = [one for one in support.examples if one.is_high_bit_depth and not one.statistics]
    support = support.updated(map_on_threads(measured, lacking))
    support = support.reframed(window=choose_window([example.statistics for example in support.examples]))
    lacking = [example for example in support.examples if example.features is None]
    encoding = encoder.encode(lacking, support.example_framing, progress=progress)
    return support.updated(
        replace(example, appearance=encoding.appearances[row], features=encoding.features[row : row + 1])
        for row, example in enumerate(lacking)
    )


def with_thumbnails(support: SupportSet) -> SupportSet:
    """An embedded set, with the thumbnail and appearance of each example, which format 1 did not store."""

    def described(example: Example) -> Example:
        ready = read_input(example, support.model.preprocessing, support.example_framing)
        thumbnails = thumbnails_of(ready.pixels[None])
        features = example.features and replace(example.features, thumbnails=thumbnails)
        return replace(example, appearance=ready.appearance, features=features)

    return support.updated(map_on_threads(described, [one for one in support.examples if not one.appearance]))

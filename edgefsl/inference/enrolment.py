"""Reading images as examples, and embedding them. Each step gives a new support set."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from edgefsl._util.labels import classes_for
from edgefsl._util.parallel import map_on_threads
from edgefsl.encoder import Encoder, Inputs
from edgefsl.errors import ImageError
from edgefsl.images import NamedImage, Region, as_sources, read_each
from edgefsl.images.datasets import Classes
from edgefsl.images.sources import errors_named
from edgefsl.inference.cache import DerivedCache
from edgefsl.inference.example_crops import ExampleCutter
from edgefsl.inference.scene import NetworkInput, Scene
from edgefsl.solvers.features import Features
from edgefsl.support.example import Embedding, Example, Measurement, embedding_of
from edgefsl.support.packing import Spool
from edgefsl.support.support_set import SupportSet, distinct

log = logging.getLogger(__name__)

READ_AHEAD = 64  # examples


class NewExample(NamedTuple):
    """An example on its way to the network."""

    example: Example
    embedding: Embedding | None = None  # all but the pooled features; None if it is not to be embedded now
    replaces: Sequence[str] = ()  # the ids that the same image has if it comes from a format 1 file


Arrivals = Iterator[Inputs[NewExample] | ImageError]


def labelled_sources(found: Classes, classes: Sequence[str]) -> list[tuple[str, NamedImage]]:
    """Labelled images, each with the class that its label means among `classes`."""
    labels = classes_for(set(found), classes)
    return [(labels[label], source) for label, paths in found.items() for source in as_sources(list(paths))]


def reading_examples(
    labelled: Sequence[tuple[str, NamedImage]],
    support: SupportSet,
    progress: bool,
    region: Region | None = None,
) -> AbstractContextManager[Arrivals]:
    """Start to read (label, image) pairs for `support`, on other threads."""
    settings, spool, cutter = support.settings, Spool(), ExampleCutter(support)
    enrolled = {example.id for example in support.examples}
    reductions = {example.reduced for example in support.examples if example.reduced}
    # Otherwise how to cut an example depends on the others, and it is decoded again once they are known.
    can_cut = not (settings.idle and settings.find) and bool(settings.frame_size or not settings.areas)

    def read(pair: tuple[str, NamedImage]) -> Inputs[NewExample]:
        label, source = pair
        with errors_named(source.name):
            example, image = Example.of(label, source, spool, region)
        pixels: Sequence[np.ndarray] = []
        arrival = NewExample(example)
        if can_cut and example.id not in enrolled and not example.is_high_bit_depth:
            pixels, arrival = _network_inputs(cutter.scene(example, image), support)
        with suppress(ImageError):  # a roi in another frame's pixels
            arrival = arrival._replace(replaces=[key for one in reductions for key in one.former_ids(source)])
        return pixels, arrival

    return read_each(labelled, read, READ_AHEAD, "Embedding examples" if progress else None)


def received(arrivals: Arrivals, encoder: Encoder) -> list[NewExample]:
    """Run the network on the examples as they are read."""
    try:
        pooled, arrived, _ = encoder.run(arrivals)
    except ImageError as error:
        raise ImageError(error.source, f"{error.reason}; replace or remove this example") from None
    return list(_with_features(arrived, pooled))


def enrolled(support: SupportSet, arrivals: Sequence[NewExample]) -> SupportSet:
    """The set with more examples. One that it has already takes its new label."""
    replaced = {key for arrival in arrivals for key in arrival.replaces}
    kept = {one.id: one for one in support.examples if one.id not in replaced}
    for example in distinct(arrival.example for arrival in arrivals).values():
        if (old := kept.setdefault(example.id, example)).label != example.label:
            log.info("%s was in class %s, and is now in %s", example.name, old.label, example.label)
            kept[example.id] = replace(old, label=example.label, name=example.name)
    return support.with_examples(kept.values())


def check_one_object(example: Example, support: SupportSet) -> None:
    """Refuse a new example if it is not clear which object its label is for."""
    if example.region and support.wants_finding and example.label == support.idle:
        raise ImageError(
            example.name, "one object cannot teach the empty scene: add a whole frame with no part in it"
        )
    if example.region and support.settings.has_regions and not embedding_of(example).crops[0].name:
        raise ImageError(
            example.name, f"{example.region} is none of the regions: give one as a prediction does"
        )
    found = example.embedding and example.embedding.found
    if found is None or found == 1:
        return
    fix = "crop it to one" if found else "raise --resolution"
    raise ImageError(
        example.name,
        f"it shows {found or 'no'} objects against the empty scene, and an example must show one: "
        f"{fix}, leave it out, or keep whole frames with --no-find (find=False)",
    )


def embedded(support: SupportSet, encoder: Encoder, progress: bool) -> ExampleCutter:
    """A cutter whose `support` has current features for each of its images."""
    support, finder = _measured(support), None
    if support.empty_frames:
        from edgefsl.locating.finding import Finder  # plain classification starts sooner without it

        empty, resolution = ExampleCutter(support).areas(support.empty_frames), support.settings.resolution
        cache, learn = (
            DerivedCache(support.derived),
            partial(Finder.learn, encoder.patches, empty, resolution),
        )
        finder = cache.get("finder", support.finder_key, Finder.from_arrays, learn)
        support = support.with_derived({**support.derived, **cache.used})
        finder.activate(encoder.patches)
    lacking = [example for example in support.stored if not support.is_embedded(example)]
    find = partial(finder.find, encoder.patches) if finder else None
    cutter = ExampleCutter(support, find)

    def read(example: Example) -> Inputs[NewExample]:
        return _network_inputs(cutter.scene(example), support)

    with read_each(
        lacking, read, READ_AHEAD, "Embedding examples" if progress and lacking else None
    ) as results:
        pooled, arrivals, _ = encoder.run(results)
    examples = (arrival.example for arrival in _with_features(arrivals, pooled))
    return ExampleCutter(support.updated(dict(zip(lacking, examples, strict=True))), find)


def _measured(support: SupportSet) -> SupportSet:
    """With the range of each high-bit-depth example's values, from which the window follows."""
    key, cutter = support.area_key, ExampleCutter(support)

    def measured(example: Example) -> Example:
        return replace(example, measurement=Measurement(key, cutter.area(example).decoded.statistics))

    deep = (one for one in support.examples if one.is_high_bit_depth)
    lacking = [one for one in deep if not (one.measurement and one.measurement.key == key)]
    return support.updated(dict(zip(lacking, map_on_threads(measured, lacking), strict=True)))


def _network_inputs(scene: Scene, support: SupportSet) -> Inputs[NewExample]:
    example = scene.content
    inputs: Sequence[NetworkInput] = scene.inputs() or [scene.area_input]
    pixels, thumbnails, crops = zip(*inputs, strict=True)
    features = Features(np.empty((len(inputs), 0), np.float32), np.stack(thumbnails))
    found = len(scene.crops) if support.is_searched(example) else None
    embedding = Embedding(support.key_of(example), features, crops, scene.area_input.info.appearance, found)
    return pixels, NewExample(example, embedding)


def _with_features(arrivals: Iterable[NewExample], pooled: np.ndarray) -> Iterator[NewExample]:
    start = 0
    for arrival in arrivals:
        if embedding := arrival.embedding:
            rows, start = pooled[start : start + len(embedding.crops)], start + len(embedding.crops)
            embedding = replace(embedding, features=replace(embedding.features, pooled=rows))
            arrival = arrival._replace(example=replace(arrival.example, embedding=embedding))
        yield arrival

"""Reading images as examples, and working out from stored examples what needs no network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from edgefsl._util.parallel import map_on_threads
from edgefsl.errors import ImageError
from edgefsl.images import NamedImage, NetworkInput, read_each, read_input
from edgefsl.images.sources import blaming
from edgefsl.solvers.features import thumbnails_of
from edgefsl.support.example import Example
from edgefsl.support.format_1 import former_ids
from edgefsl.support.packing import Spool
from edgefsl.support.support_set import SupportSet

READ_AHEAD = 64  # examples


class NewExample(NamedTuple):
    example: Example
    ready: NetworkInput | None  # None if it is enrolled already, or its input depends on the other examples
    replaces: list[str]  # the ids that the same image has if it comes from a format 1 file


@contextmanager
def reading_examples(
    labelled: Sequence[tuple[str, NamedImage]], support: SupportSet, progress: bool
) -> Iterator[Iterator[NewExample]]:
    """Start to read (label, image) pairs for `support`. Unlike a query, an unreadable one stops the job."""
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

    def checked(result: NewExample | ImageError) -> NewExample:
        if isinstance(result, ImageError):
            raise ImageError(result.source, f"{result.reason}; replace or remove this example")
        return result

    with read_each(labelled, read, READ_AHEAD, "Embedding examples" if progress else None) as results:
        yield map(checked, results)


def with_statistics(support: SupportSet) -> SupportSet:
    """With each high-bit-depth example's statistics, and the intensity window that follows from them."""

    def measured(example: Example) -> Example:
        return replace(example, statistics=support.example_framing.read(example).statistics)

    lacking = [
        example for example in support.examples if example.is_high_bit_depth and not example.statistics
    ]
    return support.updated(map_on_threads(measured, lacking)).with_window_chosen()


def with_appearances(support: SupportSet) -> SupportSet:
    """With the appearance and thumbnail of each example, which format 1 did not store."""

    def described(example: Example) -> Example:
        ready = read_input(example, support.model.preprocessing, support.example_framing)
        features = example.features and replace(
            example.features, thumbnails=thumbnails_of(ready.pixels[None])
        )
        return replace(example, appearance=ready.appearance, features=features)

    return support.updated(map_on_threads(described, [one for one in support.examples if not one.appearance]))

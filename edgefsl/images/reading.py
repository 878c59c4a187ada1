"""Reading many images, on every core and in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from edgefsl._util.parallel import map_on_threads, started_on_threads
from edgefsl._util.progress import progress_bar
from edgefsl.bundle import Preprocessing
from edgefsl.errors import ImageError
from edgefsl.images.decoded import DecodedImage, kept_side
from edgefsl.images.decoding import MAX_PIXELS, is_high_bit_depth
from edgefsl.images.framing import Framing
from edgefsl.images.intensity import IntensityStatistics, IntensityWindow, choose_window
from edgefsl.images.resize import Size
from edgefsl.images.sources import NamedImage, Source, errors_named, named, read_image

Item = TypeVar("Item")
Result = TypeVar("Result")

READ_EARLY = 32  # images; about as many as are decoded while a back end opens


@dataclass(frozen=True, eq=False)
class DecodedAhead(NamedImage):
    """An image that is decoded already. It keeps its source, in case more pixels are wanted after all."""

    image: DecodedImage = field(repr=False)
    wanted: Size | None  # what `image` was decoded for

    @classmethod
    def of(cls, source: NamedImage, wanted: Size | None, max_pixels: int = MAX_PIXELS) -> "DecodedAhead":
        """Raises ImageError."""
        return cls(source.name, source, read_image(source, wanted, max_pixels), wanted)

    @classmethod
    def reduced(cls, source: NamedImage, side: int, max_pixels: int = MAX_PIXELS) -> "DecodedAhead":
        """With no more pixels than a network of this `kept_side` takes. Raises ImageError."""
        image = read_image(source, side, max_pixels)
        if not image.is_high_bit_depth:  # its window depends on the classifier
            with errors_named(source.name):
                image = replace(image, pixels=image.samples(image.limited_size(side)))
        return cls(source.name, source, image, (side, side))

    def decoded(self, wanted: Size | None = None, max_pixels: int = MAX_PIXELS) -> DecodedImage:
        return self.image if self.wanted in (None, wanted) else self.content.decoded(wanted, max_pixels)


@contextmanager
def read_each(
    sources: Sequence[Item], read: Callable[[Item], Result], ahead: int = 0, progress: str | None = None
) -> Iterator[Iterator[Result | ImageError]]:
    """Start `read` on every source, and give an iterator over each one's result or ImageError, in order.

    Args:
        sources: The images.
        read: What to make of one. It runs on other threads.
        ahead: How many results may wait for the caller.
        progress: The title of a progress bar, if there is to be one.
    """

    def attempt(source: Item) -> Result | ImageError:
        try:
            return read(source)
        except ImageError as error:
            return ImageError(error.source, error.reason)  # a traceback would keep the decoded pixels alive

    with started_on_threads(attempt, sources, ahead) as results:
        yield progress_bar(results, total=len(sources), description=progress or "", enabled=bool(progress))


@contextmanager
def reading_early(sources: list[NamedImage], preprocessing: Preprocessing) -> Iterator[None]:
    """Decode the first images while the block runs, and then put them in their sources' places."""
    read = partial(DecodedAhead.reduced, side=kept_side(preprocessing))
    with read_each(sources[:READ_EARLY], read, ahead=READ_EARLY) as results:
        yield
        for index, result in enumerate(results):
            if isinstance(result, DecodedAhead):
                sources[index] = result


def shared_window(sources: Sequence[Source], framing: Framing) -> IntensityWindow | None:
    """One window for all the high-bit-depth images among `sources`. Of other files it reads only headers."""
    images = [named(source) for source in sources]

    def statistics(image: NamedImage) -> IntensityStatistics | None:
        with suppress(ImageError), errors_named(image.name):  # the fault is reported when the image is read
            content = image.content
            if not isinstance(content, DecodedImage | NamedImage) and not is_high_bit_depth(content):
                return None
            decoded = framing.read(image)
            return decoded.statistics if decoded.is_high_bit_depth else None
        return None

    return choose_window(list(map_on_threads(statistics, images)))

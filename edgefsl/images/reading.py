"""Reading images as the network's input, on every core and in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np
from PIL import Image

from edgefsl._util.parallel import map_on_threads, started_on_threads
from edgefsl._util.progress import progress_bar
from edgefsl.bundle import Preprocessing
from edgefsl.errors import ImageError
from edgefsl.images.decoded import DecodedImage, kept_side
from edgefsl.images.decoding import MAX_PIXELS, is_high_bit_depth
from edgefsl.images.framing import Appearance, Framing
from edgefsl.images.intensity import IntensityStatistics, IntensityWindow, choose_window
from edgefsl.images.sources import NamedImage, Source, blaming, named

Item = TypeVar("Item")
Result = TypeVar("Result")

READ_EARLY = 32  # images; about as many as are decoded while a back end opens


@dataclass(frozen=True, eq=False)
class NetworkInput(NamedImage):
    """An image that is ready for the network. It keeps its source, in case the framing changes."""

    pixels: np.ndarray = field(repr=False)  # (size, size, 3) uint8
    appearance: Appearance
    preprocessing: Preprocessing
    framing: Framing
    is_high_bit_depth: bool

    @classmethod
    def of(
        cls, source: NamedImage, image: DecodedImage, preprocessing: Preprocessing, framing: Framing
    ) -> "NetworkInput":
        """From `image`, which is `source` decoded and cropped."""
        window = framing.window_for(image)
        pixels = image.network_pixels(preprocessing, window)
        appearance = Appearance.of(pixels, clipped=bool(window and window.hides(image.statistics)))
        return cls(source.name, source, pixels, appearance, preprocessing, framing, image.is_high_bit_depth)

    def decoded(self, wanted: tuple[int, int] | None = None, max_pixels: int = MAX_PIXELS) -> DecodedImage:
        return self.content.decoded(wanted, max_pixels)

    def serves(self, preprocessing: Preprocessing, framing: Framing) -> bool:
        """Whether reading the source with these would give the same pixels."""
        if self.is_high_bit_depth or not framing.takes_8_bits:
            return (self.preprocessing, self.framing) == (preprocessing, framing)
        same_crop = (self.framing.roi, self.framing.frame_size) == (framing.roi, framing.frame_size)
        return same_crop and self.preprocessing == preprocessing

    def in_grey(self) -> "NetworkInput":
        if self.appearance.grey:
            return self
        pixels = np.asarray(Image.fromarray(self.pixels).convert("L").convert("RGB"))
        return replace(self, pixels=pixels, appearance=self.appearance._replace(grey=True))


def read_input(
    source: Source, preprocessing: Preprocessing, framing: Framing, max_pixels: int = MAX_PIXELS
) -> NetworkInput:
    """Decode, crop and resize one image, unless that is done already. Raises ImageError."""
    if isinstance(source, NetworkInput) and source.serves(preprocessing, framing):
        return source
    source = named(source)
    image = framing.read(source, kept_side(preprocessing), max_pixels)
    with blaming(source.name):
        return NetworkInput.of(source, image, preprocessing, framing)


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

    all_read = all(isinstance(source, NetworkInput) for source in sources)  # not worth starting threads for
    started = nullcontext(map(attempt, sources)) if all_read else started_on_threads(attempt, sources, ahead)
    with started as results:
        yield progress_bar(results, total=len(sources), description=progress or "", enabled=bool(progress))


@contextmanager
def reading_early(sources: list[NamedImage], preprocessing: Preprocessing) -> Iterator[None]:
    """Read the first whole images while the block runs, and then put them in their sources' places."""
    read = partial(read_input, preprocessing=preprocessing, framing=Framing())
    with read_each(sources[:READ_EARLY], read, ahead=READ_EARLY) as results:
        yield
        for index, result in enumerate(results):
            if isinstance(result, NetworkInput):
                sources[index] = result


def shared_window(sources: Sequence[Source], framing: Framing) -> IntensityWindow | None:
    """One window for all the high-bit-depth images among `sources`. Of other files it reads only headers."""
    images = [named(source) for source in sources]

    def statistics(image: NamedImage) -> IntensityStatistics | None:
        with suppress(ImageError), blaming(image.name):  # the fault is reported when the image is read
            content = image.content
            if not isinstance(content, DecodedImage | NamedImage) and not is_high_bit_depth(content):
                return None
            decoded = framing.read(image)
            return decoded.statistics if decoded.is_high_bit_depth else None
        return None

    return choose_window(list(map_on_threads(statistics, images)))

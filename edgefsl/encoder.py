"""Encoder: images to unit-length features, with decoding on threads while the network runs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.files import StrPath
from edgefsl.backends.selection import open_backend
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.errors import BackendError, ImageError
from edgefsl.images import (
    Framing,
    Images,
    NamedImage,
    NetworkInput,
    Region,
    as_sources,
    read_each,
    read_input,
    shared_window,
)
from edgefsl.images.framing import Appearance
from edgefsl.inference.patch_encoder import PatchEncoder
from edgefsl.solvers.features import Features, thumbnails_of


@dataclass(frozen=True, eq=False)
class Encoding:
    """What became of a list of images: features for each that was read, and an error for the rest."""

    sources: list[NamedImage]  # every image, in order
    features: Features
    appearances: list[Appearance]  # one for each row
    errors: dict[int, ImageError]  # by the image's position

    @property
    def names(self) -> list[str]:
        """Every image's name."""
        return [source.name for source in self.sources]

    @property
    def indices(self) -> list[int]:
        """The position of each row's image."""
        return [index for index in range(len(self.sources)) if index not in self.errors]

    def __getitem__(self, positions: Sequence[int]) -> "Encoding":
        """The encoding of the images at these positions."""
        row_of = {index: row for row, index in enumerate(self.indices)}
        rows = [row_of[index] for index in positions if index not in self.errors]
        errors = {new: self.errors[old] for new, old in enumerate(positions) if old in self.errors}
        sources = [self.sources[index] for index in positions]
        return Encoding(sources, self.features[rows], [self.appearances[row] for row in rows], errors)


class Encoder:
    """A backbone running on one back end. It works from any thread, and pickles as its arguments.

    Args:
        model: A backbone's name, or a bundle file.
        backend: "tensorrt", "cuda" or "cpu". "auto" takes the fastest that works.
        precision: "fp32", "fp16" or "int8". "auto" is fp16 on a GPU, and fp32 on the CPU.
        batch_size: The most images in one run of the network. 1 suits a camera; None suits folders.
    """

    def __init__(
        self,
        model: StrPath | Bundle = DEFAULT_MODEL,
        backend: str = "auto",
        precision: str = "auto",
        *,
        batch_size: int | None = None,
    ) -> None:
        self.bundle = open_bundle(model)
        self.backend = open_backend(self.bundle, backend, precision, batch_size)
        self._reopen = partial(Encoder, self.bundle, backend, precision, batch_size=batch_size)

    @cached_property
    def patches(self) -> PatchEncoder:
        """The bundle's patch graph, which is opened at its first use."""
        return PatchEncoder(self.bundle, self.backend)

    def embed(
        self, images: Images, *, roi: Sequence[int] | None = None, progress: bool = False
    ) -> np.ndarray:
        """Features (N, D) of unit length. The high-bit-depth images of one call share one intensity window.

        Args:
            images: One image, a folder, or any number of images. An unreadable one raises ImageError.
            roi: The (x, y, width, height) to crop each image to, in its pixels.
            progress: Show a progress bar on stderr.
        """
        sources, framing = as_sources(images), Framing(Region.of(roi))
        framing = replace(framing, window=shared_window(sources, framing))
        return self.encode(sources, framing, progress=progress).features.pooled

    def encode(
        self,
        sources: Sequence[NamedImage],
        framing: Framing,
        *,
        alter: Callable[[NetworkInput], NetworkInput] | None = None,
        keep_going: bool = False,
        progress: bool = False,
    ) -> Encoding:
        """Read and embed images, in bounded memory.

        Args:
            sources: The images, as `as_sources` gives them.
            framing: How each is cropped and mapped to 8 bits.
            alter: Changes each input before the network sees it.
            keep_going: Record an unreadable image's error, instead of raising it.
            progress: Show a progress bar on stderr.
        """

        def read(source: NamedImage) -> NetworkInput:
            ready = read_input(source, self.bundle.manifest.preprocessing, framing)
            return alter(ready) if alter else ready

        appearances: list[Appearance] = []
        errors: dict[int, ImageError] = {}

        def pixels(results: Iterable[NetworkInput | ImageError]) -> Iterable[np.ndarray]:
            for index, result in enumerate(results):
                if isinstance(result, NetworkInput):
                    appearances.append(result.appearance)
                    yield result.pixels
                elif keep_going:
                    errors[index] = result
                else:
                    raise result

        with read_each(sources, read, self.backend.batch_size, "Embedding" if progress else None) as results:
            features = self.run(pixels(results), len(sources))
        return Encoding(list(sources), features, appearances, errors)

    def run(self, inputs: Iterable[np.ndarray], limit: int) -> Features:
        """Run the network a batch at a time.

        Args:
            inputs: Each image's pixels, (size, size, 3) uint8.
            limit: The most images that `inputs` may give.
        """
        manifest = self.bundle.manifest
        size = manifest.preprocessing.size
        batch = np.empty((min(self.backend.batch_size, limit), size, size, 3), np.uint8)
        pooled = np.empty((limit, manifest.dimension), np.float32)
        thumbnails = [thumbnails_of(batch[:0])]
        done = 0
        for count in _fill(batch, inputs):
            pooled[done : done + count] = self._embed_batch(batch[:count])
            thumbnails.append(thumbnails_of(batch[:count]))
            done += count
        return Features(pooled[:done], thumbnails=np.concatenate(thumbnails))

    def close(self) -> None:
        """Free the back end's memory."""
        vars(self).pop("patches", None)
        self.backend.close()

    def __enter__(self) -> "Encoder":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reopen, ()

    def _embed_batch(self, pixels: np.ndarray) -> np.ndarray:
        rows = self.backend.embed(pixels)
        if not np.isfinite(rows).all():
            raise BackendError(
                f"{self.backend.description} gave features that are NaN or infinite: "
                "try --precision fp32, or export the bundle again"
            )
        return rows


def _fill(batch: np.ndarray, inputs: Iterable[np.ndarray]) -> Iterable[int]:
    """Copy `inputs` into `batch`. Yield the number of rows in use whenever it is full, and at the end."""
    count = 0
    for pixels in inputs:
        batch[count] = pixels
        count = (count + 1) % len(batch)
        if not count:
            yield len(batch)
    if count:
        yield count

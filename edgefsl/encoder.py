"""Encoder: images to unit-length features, with decoding on threads while the network runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.files import StrPath
from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.backends.selection import open_backend
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.errors import BackendError, ImageError
from edgefsl.images import (
    Framing,
    Images,
    NamedImage,
    Region,
    as_sources,
    kept_side,
    read_each,
    shared_window,
)
from edgefsl.images.sources import errors_named
from edgefsl.solvers.features import Features, thumbnails_of

Detail = TypeVar("Detail")
# What reading one image gives: the network's input for each of its crops, and whatever else should be kept.
Inputs = tuple[Sequence[np.ndarray], Detail]


class ImageFeatures(NamedTuple):
    """A row of features for each image that could be read, and an error for the rest."""

    features: Features
    indices: list[int]  # the position of each row's image
    errors: dict[int, ImageError]  # by the image's position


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
        keep_going: bool = False,
        progress: bool = False,
    ) -> ImageFeatures:
        """Read and embed images, in bounded memory.

        Args:
            sources: The images, as `as_sources` gives them.
            framing: How each is cropped and mapped to 8 bits.
            keep_going: Record an unreadable image's error, instead of raising it.
            progress: Show a progress bar on stderr.
        """
        preprocessing = self.bundle.manifest.preprocessing

        def read(source: NamedImage) -> Inputs[np.ndarray]:
            image = framing.read(source, kept_side(preprocessing))
            with errors_named(source.name):
                pixels = image.network_pixels(preprocessing, framing.window_for(image))
            return [pixels], thumbnails_of(pixels[None])

        with read_each(sources, read, self.backend.batch_size, "Embedding" if progress else None) as results:
            pooled, thumbnails, errors = self.run(results, keep_going)
        indices = [index for index in range(len(sources)) if index not in errors]
        return ImageFeatures(
            Features(pooled, np.concatenate(thumbnails) if indices else None), indices, errors
        )

    def run(
        self, images: Iterable[Inputs[Detail] | ImageError], keep_going: bool = False
    ) -> tuple[np.ndarray, list[Detail], dict[int, ImageError]]:
        """Run the network on the crops of all the images, a batch at a time.

        Returns:
            The features (N, D) of the crops, each readable image's detail, and the errors by position.
        """
        details: list[Detail] = []
        errors: dict[int, ImageError] = {}

        def inputs() -> Iterator[np.ndarray]:
            for position, image in enumerate(images):
                if not isinstance(image, ImageError):
                    details.append(image[1])
                    yield from image[0]
                elif keep_going:
                    errors[position] = image
                else:
                    raise image

        waiting, dimension = inputs(), self.bundle.manifest.dimension
        batches = iter(lambda: list(islice(waiting, self.backend.batch_size)), [])
        # Growing one array takes half the memory of joining the batches.
        rows = (row for batch in batches for row in self._embed_batch(np.stack(batch)))
        return np.fromiter(rows, np.dtype((np.float32, dimension))), details, errors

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

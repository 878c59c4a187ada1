"""Encoder: images to unit-length features, with decoding on threads while the network runs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.files import StrPath
from edgefsl.backends.selection import open_backend
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.errors import BackendError, ImageError
from edgefsl.images import DecodedImage, Levels, Reader, Region, Source, as_sources, kept_side


@dataclass(frozen=True)
class Encoding:
    """The features of the images that could be read, and the fault of each one that could not."""

    features: np.ndarray  # (M, D)
    indices: list[int]  # the position of each row's image among the sources
    errors: dict[int, ImageError]


class Encoder:
    """A backbone running on one back end. It works from any thread."""

    def __init__(
        self, model: StrPath | Bundle = DEFAULT_MODEL, backend: str = "auto", precision: str = "auto"
    ) -> None:
        self.bundle = open_bundle(model)
        self.backend = open_backend(self.bundle, backend, precision)

    def embed(
        self, images: Source | Iterable[Source], *, roi: Sequence[int] | None = None, progress: bool = False
    ) -> np.ndarray:
        """Features (N, D) of paths, Pillow images or RGB arrays. An unreadable one raises ImageError."""
        encoding = self.encode(as_sources(images), Region.of(roi), stretch=True, progress=progress)
        if encoding.indices == sorted(encoding.indices):
            return encoding.features
        return encoding.features[np.argsort(encoding.indices)]

    def encode(
        self,
        sources: Sequence[Source | DecodedImage],
        roi: Region | None = None,
        levels: Levels | None = None,
        *,
        stretch: bool = False,
        keep_going: bool = False,
        progress: bool = False,
    ) -> Encoding:
        """Embed `sources`. Without `levels`, deep ones come last, on a scale chosen for them all."""
        preprocessing = self.bundle.manifest.preprocessing
        reader = Reader(
            lambda image, scale: image.pixels(preprocessing, scale),
            kept_side(preprocessing),
            roi,
            ahead=self.backend.batch_size,
            progress="Embedding" if progress else None,
        )
        indices: list[int] = []
        errors: dict[int, ImageError] = {}

        def inputs(results: Iterator[tuple[int, np.ndarray | ImageError]]) -> Iterator[np.ndarray]:
            for index, result in results:
                if isinstance(result, np.ndarray):
                    indices.append(index)
                    yield result
                elif keep_going:
                    errors[index] = result
                else:
                    raise result

        features = np.empty((len(sources), self.bundle.manifest.dimension), np.float32)
        with closing(reader.read(sources, levels, stretch=stretch)) as results:
            self._run(inputs(results), features)
        return Encoding(features[: len(indices)], indices, errors)

    def _run(self, inputs: Iterator[np.ndarray], features: np.ndarray) -> None:
        done = 0
        while batch := list(islice(inputs, self.backend.batch_size)):
            rows = self.backend.embed(np.stack(batch))
            if not np.isfinite(rows).all():
                raise BackendError(
                    f"{self.backend.description} gave features that are NaN or infinite: "
                    "try --precision fp32, or export the bundle again"
                )
            features[done : done + len(rows)] = rows
            done += len(rows)

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> "Encoder":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

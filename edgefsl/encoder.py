"""Encoder: pictures to unit-length features, with decoding on threads while the network runs."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np

from edgefsl.backends import open_backend
from edgefsl.bundle import Bundle, open_bundle
from edgefsl.choices import DEFAULT_MODEL
from edgefsl.cores import map_on_threads
from edgefsl.errors import BackendError, ImageError
from edgefsl.files import StrPath
from edgefsl.images import (
    Extent,
    Levels,
    Picture,
    Region,
    Source,
    as_sources,
    kept_side,
    levels_for_examples,
    name_of,
    read_picture,
    sensor_levels,
)
from edgefsl.progress import progress_bar

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Encoding:
    """The features of the pictures that could be read, and the fault of each one that could not."""

    features: np.ndarray  # (M, D)
    indices: list[int]  # the position of each row's picture among the sources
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
        sources: Sequence[Source | Picture],
        roi: Region | None = None,
        levels: Levels | None = None,
        *,
        stretch: bool = False,
        keep_going: bool = False,
        progress: bool = False,
    ) -> Encoding:
        """Embed `sources`. Without `levels`, deep ones come last, on a scale chosen for them all."""
        features = np.empty((len(sources), self.bundle.manifest.dimension), np.float32)
        indices: list[int] = []
        errors: dict[int, ImageError] = {}
        extents: dict[int, Extent] = {}

        def inputs(positions: Sequence[int], levels: Levels | None) -> Iterator[np.ndarray]:
            prepared = map_on_threads(
                lambda index: self._prepare(sources[index], index, roi, levels),
                positions,
                ahead=self.backend.batch_size,
            )
            with closing(prepared):
                shown = progress_bar(
                    prepared, total=len(positions), description="Embedding", enabled=progress
                )
                for result, index in zip(shown, positions, strict=True):
                    if isinstance(result, np.ndarray):
                        indices.append(index)
                        yield result
                    elif isinstance(result, Extent):
                        extents[index] = result
                    elif keep_going:
                        errors[index] = result
                    else:
                        raise result

        self._run(inputs(range(len(sources)), levels), features)
        for scale, positions in _scales(extents, len(indices), stretch):
            log.info("Reading %d pictures of more than 8 bits on a scale of %s", len(positions), scale)
            self._run(inputs(positions, scale), features[len(indices) :])
        return Encoding(features[: len(indices)], indices, errors)

    def _prepare(
        self, source: Source | Picture, index: int, roi: Region | None, levels: Levels | None
    ) -> np.ndarray | Extent | ImageError:
        """The network's input; or the extent of a deep picture that has no scale yet; or what is wrong."""
        preprocessing = self.bundle.manifest.preprocessing
        if isinstance(source, Picture):
            return source.pixels(preprocessing, levels)
        try:
            picture = read_picture(source, kept_side(preprocessing), roi, index)
        except ImageError as error:
            return ImageError(error.source, error.reason)  # a traceback would keep the decoded pixels alive
        if extent := picture.extent:
            if levels is None:
                return extent
            if not levels.suit(extent):
                reason = (
                    f"its values, near {extent.median:g}, are on another scale than the examples', {levels}"
                )
                return ImageError(name_of(source, index), reason)
        return picture.pixels(preprocessing, levels)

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


def _scales(extents: dict[int, Extent], others: int, stretch: bool) -> Iterator[tuple[Levels, list[int]]]:
    """The scale for the deep pictures at each list of positions, given how many 8-bit `others` there are."""
    if stretch:
        if levels := levels_for_examples([*extents.values(), *[None] * others]):
            yield levels, list(extents)
        return
    # On the scale of full-range pictures, those of 12 bits or fewer would be black.
    full_range = {index for index, extent in extents.items() if extent.is_full_range}
    for positions in sorted(full_range), sorted(extents.keys() - full_range):
        if positions:
            yield sensor_levels([extents[index] for index in positions]), positions

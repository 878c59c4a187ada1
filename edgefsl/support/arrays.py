"""The examples' embeddings in a saved classifier: a row of each array for every crop."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edgefsl._util.archive import Archive
from edgefsl.images import Region
from edgefsl.locating.image_check import Appearance
from edgefsl.solvers.features import THUMBNAIL_SIDE, Features
from edgefsl.support.example import CropInfo, Embedding


def embedding_entry(embedding: Embedding) -> dict[str, Any]:
    """What the manifest holds of an embedding."""
    crops = [(crop.name, *crop.region) for crop in embedding.crops]
    return {"key": embedding.key, "crops": crops, "found": embedding.found, "exact": embedding.exact}


def embedding_arrays(embeddings: Sequence[Embedding]) -> dict[str, np.ndarray]:
    if not embeddings:
        return {}
    features = Features.concatenate([embedding.features for embedding in embeddings])
    return {
        "features": features.pooled,
        "thumbnails": np.asarray(features.thumbnails),
        "appearances": np.array([crop.appearance for one in embeddings for crop in one.crops], float),
        "areas": np.array([embedding.area for embedding in embeddings], float),
    }


def read_embeddings(
    archive: Archive, examples: list[dict[str, Any]], dimension: int
) -> list[Embedding | None]:
    """For each of the manifest's examples, its embedding if it has one."""
    entries = [example["embedding"] for example in examples if "embedding" in example]
    found = _embeddings(archive, entries, dimension)
    return [next(found) if "embedding" in example else None for example in examples]


def read_rows(archive: Archive, name: str, rows: int | None, *shape: int) -> np.ndarray:
    """An array of finite numbers, with rows of this shape. Raises ValueError for any other."""
    array = archive.read_array(f"{name}.npy")
    if array.shape[1:] != shape or rows not in (None, len(array)) or not np.isfinite(array).all():
        raise ValueError(f"{name} should be finite numbers of shape {(rows or 'N', *shape)}")
    return array


def _embeddings(archive: Archive, entries: list[dict[str, Any]], dimension: int) -> Iterator[Embedding]:
    count, width = sum(len(entry["crops"]) for entry in entries), len(Appearance._fields)
    thumbnails = read_rows(archive, "thumbnails", count, THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)
    features = Features(read_rows(archive, "features", count, dimension), thumbnails)
    appearances = map(Appearance.from_row, read_rows(archive, "appearances", count, width).tolist())
    areas = map(Appearance.from_row, read_rows(archive, "areas", len(entries), width).tolist())
    start = 0
    for entry, area in zip(entries, areas, strict=True):
        crops = tuple(CropInfo(Region(*region), name, next(appearances)) for name, *region in entry["crops"])
        if not crops:
            raise ValueError("an example should have a crop")
        yield Embedding(
            entry["key"], features[start : start + len(crops)], crops, area, entry["found"], entry["exact"]
        )
        start += len(crops)

"""The saved classifier's file format."""

import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from edgefsl._util.archive import Archive, Format, array_bytes, write_archive
from edgefsl._util.files import StrPath
from edgefsl.bundle import SUFFIX, Bundle, Preprocessing, cached_path
from edgefsl.errors import BundleError, InputError
from edgefsl.images import Region, kept_side
from edgefsl.images.framing import Appearance
from edgefsl.images.intensity import IntensityStatistics, IntensityWindow
from edgefsl.images.resize import Size
from edgefsl.solvers.features import THUMBNAIL_SIDE, Features
from edgefsl.solvers.patches import References
from edgefsl.support.example import Example
from edgefsl.support.format_1 import Reduction, upgraded_manifest
from edgefsl.support.support_set import Derived, Model, Settings, SupportSet

FORMAT = Format("classifier", version=2, error=InputError, fix="name a file that `edgefsl enroll` wrote")
THUMBNAIL = (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)


def write_support(path: StrPath, support: SupportSet) -> None:
    """Write `support`, whole or not at all. Examples are copied as they are, one at a time."""
    manifest = {
        "model": asdict(support.model),
        "roi": support.roi,
        "frame_size": support.frame_size,
        "window": support.window,
        "adapted": support.unlabelled is not None,
        "settings": asdict(support.settings),
        "derived": {
            name: {"key": key, "arrays": list(arrays)} for name, (key, arrays) in support.derived.items()
        },
        "examples": [_entry(example) for example in support.examples],
    }
    write_archive(path, FORMAT, manifest, _members(support))


def has_content(path: StrPath) -> bool:
    """Whether there is something to read at `path`. An empty file, as `mktemp` makes, only holds a name."""
    return Path(path).exists() and Path(path).stat().st_size > 0


def read_support(path: StrPath) -> SupportSet:
    """Open a saved classifier of any format. Its examples' images stay in the file until they are needed."""
    archive = Archive(path, FORMAT)
    with archive.reading():
        model = _model(archive)
        manifest = archive.manifest
        if archive.version == 1:
            manifest = upgraded_manifest(manifest, kept_side(model.preprocessing))
        entries = manifest["examples"]
        pooled = _array(archive, "features", len(entries), model.dimension)
        thumbnails = _array(archive, "thumbnails", len(entries), *THUMBNAIL) if archive.version > 1 else None
        features = Features(pooled, thumbnails=thumbnails)
        return SupportSet(
            model,
            Region.of(manifest["roi"]),
            manifest["frame_size"] and _size(manifest["frame_size"]),
            manifest["window"] and IntensityWindow(*map(float, manifest["window"])),
            tuple(_example(archive, entry, features[row : row + 1]) for row, entry in enumerate(entries)),
            _array(archive, "unlabelled", None, model.dimension) if manifest["adapted"] else None,
            Settings(**manifest["settings"]),
            {name: _derived(archive, name, **entry) for name, entry in manifest["derived"].items()},
        )


def saved_model(path: StrPath) -> str:
    """The model to open a saved classifier with: a bundle that has its weights, or else its name."""
    model = _model(Archive(path, FORMAT))
    cached, folder = cached_path(model.name), Path(path).parent
    recorded = [Path(model.file), folder / Path(model.file).name] if model.file else []
    for place in filter(Path.is_file, [*recorded, cached, *sorted(folder.glob(f"*{SUFFIX}"))]):
        with suppress(BundleError, OSError):
            if Model.of(Bundle(place)) == model:
                return model.name if place == cached else str(place)
    return next((str(place) for place in recorded if place.is_file()), model.name)  # opening it says why not


def _members(support: SupportSet) -> Iterator[tuple[str, bytes]]:
    pooled = np.zeros((len(support.examples), support.model.dimension), np.float32)
    thumbnails = np.zeros((len(support.examples), *THUMBNAIL), np.uint8)
    for row, example in enumerate(support.examples):
        if example.features is not None:
            pooled[row] = example.features.pooled[0]
            if example.features.thumbnails is not None:
                thumbnails[row] = example.features.thumbnails[0]
    arrays: dict[str, np.ndarray | None]
    arrays = {"features": pooled, "thumbnails": thumbnails, "unlabelled": support.unlabelled}
    for group, derived in support.derived.items():
        arrays |= {f"{group}/{name}": array for name, array in derived.arrays.items()}
    yield from ((f"{name}.npy", array_bytes(array)) for name, array in arrays.items() if array is not None)
    yield from ((f"examples/{one.id}.{one.suffix}", bytes(one.content)) for one in support.examples)


def _entry(example: Example) -> dict[str, Any]:
    entry = {name: getattr(example, name) for name in ("label", "name", "id", "suffix", "size")}
    optional = {
        "high_bit_depth": example.is_high_bit_depth,
        "statistics": example.statistics,
        "appearance": example.appearance,
        "reduced": example.reduced,
        "unembedded": example.features is None,
    }
    return entry | {name: value for name, value in optional.items() if value}


def _example(archive: Archive, entry: dict[str, Any], features: Features) -> Example:
    if not (isinstance(entry["label"], str) and isinstance(entry["name"], str)):
        raise TypeError("an example's label and name should be text")
    if not re.fullmatch("[0-9a-f]{16}", entry["id"]):
        raise ValueError("an example's id should be 16 hexadecimal digits")
    statistics, appearance, reduced = (entry.get(name) for name in ("statistics", "appearance", "reduced"))
    return Example(
        name=entry["name"],
        label=entry["label"],
        id=entry["id"],
        content=archive.member(f"examples/{entry['id']}.{entry['suffix']}"),
        suffix=entry["suffix"],
        size=_size(entry["size"]),
        is_high_bit_depth=bool(entry.get("high_bit_depth")),
        reduced=reduced and Reduction(Region.of(reduced[0]), int(reduced[1])),
        statistics=statistics and IntensityStatistics(*map(float, statistics)),
        appearance=appearance and Appearance(*map(int, appearance)),  # type: ignore[arg-type]
        features=None if entry.get("unembedded") else features if appearance else Features(features.pooled),
    )


def _derived(archive: Archive, group: str, key: str, arrays: list[str]) -> Derived:
    found = {name: archive.read_array(f"{group}/{name}.npy") for name in arrays}
    if not all(np.isfinite(array).all() for array in found.values()):
        raise ValueError(f"its {group} should be finite numbers")
    if group == "references":
        References.from_arrays(found)  # refused now, while the error can name the file
    return Derived(key, found)


def _model(archive: Archive) -> Model:
    with archive.reading():
        fields = archive.manifest["model"]
        return Model(**{**fields, "preprocessing": Preprocessing.from_json(fields["preprocessing"])})


def _size(numbers: list[int]) -> Size:
    width, height = map(operator.index, numbers)
    if min(width, height) < 1:
        raise ValueError(f"{width}×{height} is no size")
    return width, height


def _array(archive: Archive, name: str, rows: int | None, *shape: int) -> np.ndarray:
    array = archive.read_array(f"{name}.npy")
    if array.shape[1:] != shape or rows not in (None, len(array)) or not np.isfinite(array).all():
        raise ValueError(f"{name} should be finite numbers of shape {(rows or 'N', *shape)}")
    return array

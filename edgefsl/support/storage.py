"""The saved classifier's file format."""

import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from edgefsl._util.archive import Archive, Format, array_bytes, write_archive
from edgefsl._util.files import StrPath
from edgefsl.bundle import SUFFIX, Bundle, Preprocessing, cached_path
from edgefsl.errors import BundleError, InputError
from edgefsl.images import Region, kept_side
from edgefsl.images.intensity import IntensityStatistics
from edgefsl.images.resize import Size
from edgefsl.support import migrations
from edgefsl.support.arrays import embedding_arrays, embedding_entry, read_embeddings, read_rows
from edgefsl.support.calibration import Calibration
from edgefsl.support.example import Embedding, Example, Measurement
from edgefsl.support.format_1 import Reduction
from edgefsl.support.settings import Settings
from edgefsl.support.support_set import Adaptation, Derived, Model, SupportSet

FORMAT = Format("classifier", version=3, error=InputError, fix="name a file that `edgefsl enroll` wrote")


def write_support(path: StrPath, support: SupportSet) -> None:
    """Write `support`, whole or not at all. Images are copied as they are, one at a time."""
    calibration = support.calibration
    manifest = {
        "model": asdict(support.model),
        "settings": vars(support.settings),
        "examples": list(map(_entry, support.examples)),
        "calibration": calibration and vars(calibration) | {"images": list(map(_entry, calibration.images))},
        "adaptation": support.adaptation and support.adaptation.key,
        "derived": {
            name: {"key": key, "arrays": list(arrays)} for name, (key, arrays) in support.derived.items()
        },
    }
    write_archive(path, FORMAT, manifest, _members(support))


def read_support(path: StrPath) -> SupportSet:
    """Open a saved classifier of any format. Its images stay in the file until they are needed."""
    archive = Archive(path, FORMAT)
    with archive.reading():
        model, is_current = _model(archive), archive.version == FORMAT.version
        manifest = archive.manifest
        if not is_current:
            manifest = migrations.current_manifest(archive, kept_side(model.preprocessing))
        entries, calibration = manifest["examples"], manifest["calibration"]
        stored = entries + (calibration["images"] if calibration else [])
        embeddings = read_embeddings(archive, stored, model.dimension)
        images = tuple(_example(archive, *each) for each in zip(stored, embeddings, strict=True))
        support = SupportSet(
            model,
            Settings(**manifest["settings"]),
            images[: len(entries)],
            calibration and _calibration(calibration, images[len(entries) :]),
            derived={name: _derived(archive, name, **entry) for name, entry in manifest["derived"].items()},
        )
        if key := manifest["adaptation"]:
            features = read_rows(archive, "unlabelled", None, model.dimension)
            support = replace(support, adaptation=Adaptation(key, features))
        return support if is_current else migrations.with_stored_work(support, archive)


def has_content(path: StrPath) -> bool:
    """Whether there is something to read at `path`. An empty file, as `mktemp` makes, only holds a name."""
    return Path(path).exists() and Path(path).stat().st_size > 0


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
    arrays = embedding_arrays([image.embedding for image in support.stored if image.embedding])
    if support.adaptation:
        arrays["unlabelled"] = support.adaptation.features
    for group, derived in support.derived.items():
        arrays |= {f"{group}/{name}": array for name, array in derived.arrays.items()}
    yield from ((f"{name}.npy", array_bytes(array)) for name, array in arrays.items())
    images = {f"examples/{image.id}.{image.suffix}": image.content for image in support.stored}
    yield from ((name, bytes(content)) for name, content in images.items())


def _entry(example: Example) -> dict[str, Any]:
    entry = {name: getattr(example, name) for name in ("label", "name", "id", "suffix", "size")}
    optional = {
        "region": example.region,
        "high_bit_depth": example.is_high_bit_depth,
        "measurement": example.measurement,
        "reduced": example.reduced,
        "embedding": example.embedding and embedding_entry(example.embedding),
    }
    return entry | {name: value for name, value in optional.items() if value}


def _example(archive: Archive, entry: dict[str, Any], embedding: Embedding | None) -> Example:
    if not (isinstance(entry["label"], str) and isinstance(entry["name"], str)):
        raise TypeError("an example's label and name should be text")
    if not re.fullmatch("[0-9a-f]{16}", entry["id"]):
        raise ValueError("an example's id should be 16 hexadecimal digits")
    measured, reduced = entry.get("measurement"), entry.get("reduced")
    return Example(
        name=entry["name"],
        label=entry["label"],
        id=entry["id"],
        region=Region.of(entry.get("region")),
        content=archive.member(f"examples/{entry['id']}.{entry['suffix']}"),
        suffix=entry["suffix"],
        size=_size(entry["size"]),
        is_high_bit_depth=bool(entry.get("high_bit_depth")),
        reduced=reduced and Reduction(Region.of(reduced[0]), int(reduced[1])),
        measurement=measured and Measurement(measured[0], IntensityStatistics(*map(float, measured[1]))),
        embedding=embedding,
    )


def _calibration(entry: dict[str, Any], images: tuple[Example, ...]) -> Calibration:
    anchors = {label: tuple(map(str, ids)) for label, ids in entry["anchors"].items()}
    return Calibration(images, anchors, float(entry["ratio"]), entry["ratio_of"])


def _derived(archive: Archive, group: str, key: str, arrays: list[str]) -> Derived:
    return Derived(key, {name: archive.read_array(f"{group}/{name}.npy") for name in arrays})


def _model(archive: Archive) -> Model:
    with archive.reading():
        fields = archive.manifest["model"]
        return Model(**{**fields, "preprocessing": Preprocessing.from_json(fields["preprocessing"])})


def _size(numbers: list[int]) -> Size:
    width, height = map(operator.index, numbers)
    if min(width, height) < 1:
        raise ValueError(f"{width}×{height} is no size")
    return width, height

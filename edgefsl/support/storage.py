"""The saved classifier's file format."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from edgefsl._util.archive import Archive, Format, array_bytes, write_archive
from edgefsl._util.files import StrPath
from edgefsl._util.parallel import map_on_threads
from edgefsl.bundle import Preprocessing
from edgefsl.errors import InputError
from edgefsl.images import Extent, Levels, Region
from edgefsl.solvers import Head
from edgefsl.support.example import Example
from edgefsl.support.support_set import Adaptation, Model, SupportSet

FORMAT = Format("classifier", version=1, error=InputError, remedy="name a file that `edgefsl enroll` wrote")


def write_support(path: StrPath, support: SupportSet) -> None:
    arrays = {"features": support.features}
    if adaptation := support.adaptation:
        arrays |= {"unlabelled": adaptation.unlabelled, **vars(adaptation.head)}
    members = {f"{name}.npy": array_bytes(array) for name, array in arrays.items()}
    for example, packed in zip(
        support.examples, map_on_threads(Example.packed, support.examples), strict=True
    ):
        members[f"examples/{example.id}.npy.z"] = packed
    manifest = {
        "model": asdict(support.model),
        "roi": support.roi,
        "levels": support.levels,
        "adapted": adaptation is not None,
        "examples": [
            {name: getattr(example, name) for name in ("label", "name", "id", "aspect", "extent")}
            for example in support.examples
        ],
    }
    write_archive(path, FORMAT, manifest, members)


def read_support(path: StrPath) -> SupportSet:
    archive = Archive(path, FORMAT)
    with archive.reading():
        manifest, model = archive.manifest, _model(archive)
        examples = tuple(
            Example(
                **{**entry, "extent": entry["extent"] and Extent(*entry["extent"])},
                content=archive.read(f"examples/{entry['id']}.npy.z"),
            )
            for entry in manifest["examples"]
        )
        features = _array(archive, "features", len(examples), model.dimension)
        levels = Levels(*manifest["levels"]) if manifest["levels"] else None
        classes = len({example.label for example in examples})
        adaptation = _adaptation(archive, classes, model.dimension) if manifest["adapted"] else None
        return SupportSet(model, Region.of(manifest["roi"]), examples, features, levels, adaptation)


def saved_model(path: StrPath) -> str:
    """The model to open a saved classifier with: its bundle file, there or beside it, or else its name."""
    model = _model(Archive(path, FORMAT))
    places = [Path(model.file), Path(path).with_name(Path(model.file).name)] if model.file else []
    return next((str(place) for place in places if place.is_file()), model.name)


def _model(archive: Archive) -> Model:
    with archive.reading():
        fields = archive.manifest["model"]
        return Model(**{**fields, "preprocessing": Preprocessing.from_json(fields["preprocessing"])})


def _adaptation(archive: Archive, classes: int, dimension: int) -> Adaptation:
    head = Head(_array(archive, "weights", classes, dimension), _array(archive, "bias", classes))
    return Adaptation(head, archive.read_array("unlabelled.npy").reshape(-1, dimension))


def _array(archive: Archive, name: str, *shape: int) -> np.ndarray:
    array = archive.read_array(f"{name}.npy")
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"{name} should be finite numbers of shape {shape}")
    return array

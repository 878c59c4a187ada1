"""The file that `edgefsl export` writes: a manifest, the ONNX graphs and a probe."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from edgefsl._util.archive import Archive, Format, array_bytes, write_archive
from edgefsl._util.files import StrPath, cache_dir
from edgefsl.errors import BackendError, BundleError

FORMAT = Format("bundle", version=1, error=BundleError, remedy="copy or export it again")
SUFFIX = ".bundle"
INPUT_NAME = "pixels"  # (N, size, size, 3) uint8 RGB
OUTPUT_NAME = "features"  # (N, dimension) float32, unit length

# The least cosine to PyTorch's features that each precision must reach on every probe image.
PROBE_COSINE = {"fp32": 0.9995, "fp16": 0.995, "int8": 0.85}


@dataclass(frozen=True)
class Preprocessing:
    """How an image becomes the network's input. `mean` and `std` are applied inside the graph."""

    size: int
    shorter_side: int | None  # resize to this and crop the centre; None keeps the whole image
    interpolation: str  # a Pillow filter: "bilinear" or "bicubic"
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def from_json(cls, fields: dict) -> "Preprocessing":
        return cls(**{**fields, "mean": tuple(fields["mean"]), "std": tuple(fields["std"])})


@dataclass(frozen=True)
class Manifest:
    name: str  # the backbone, as `export --backbone` takes it
    weights: str  # SHA-256 of the PyTorch weights: equal wherever and however often they are exported
    trained: bool  # False for random weights, which serve for timing only
    dimension: int
    preprocessing: Preprocessing
    spread: float  # how far images of one class typically lie apart in this network's features
    license: str
    provenance: dict[str, str]


class Bundle:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._archive = Archive(path, FORMAT)
        with self._archive.reading():
            fields = self._archive.manifest
            self._checksums: dict[str, str] = dict(fields.pop("checksums"))
            fields["preprocessing"] = Preprocessing.from_json(fields["preprocessing"])
            self.manifest = Manifest(**fields)
            self.precisions = tuple(name for name in PROBE_COSINE if f"{name}.onnx" in self._checksums)
            self.probe_pixels = self._archive.read_array("probe_pixels.npy")
            self.probe_features = self._archive.read_array("probe_features.npy")

    def digest(self, precision: str) -> str:
        """The SHA-256 of one graph, without reading the graph."""
        if precision not in self.precisions:
            raise BundleError(
                f"{self.path} has no {precision} graph, only {', '.join(self.precisions)}"
                + (": export it with --int8 DIR" if precision == "int8" else "")
            )
        return self._checksums[f"{precision}.onnx"]

    def graph(self, precision: str) -> bytes:
        expected = self.digest(precision)
        graph = self._archive.read(f"{precision}.onnx")
        with self._archive.reading():
            if hashlib.sha256(graph).hexdigest() != expected:
                raise ValueError(f"{precision}.onnx fails its checksum")
        return graph


def check_features(features: np.ndarray, reference: np.ndarray, precision: str, runner: str) -> None:
    """Raise unless every row of `features` (N, D) matches PyTorch's `reference` well enough."""
    if features.shape != reference.shape:
        raise BackendError(f"{runner} gave features of shape {features.shape}, not {reference.shape}")
    # For unit vectors this is the cosine; unlike a dot product, it also catches a wrong length.
    cosine = 1 - np.square(features - reference).sum(axis=1).max() / 2
    if not cosine >= PROBE_COSINE[precision]:
        raise BackendError(
            f"{runner} gives wrong {precision} features: cosine {cosine:.4f} to PyTorch's, "
            f"where {PROBE_COSINE[precision]} is needed"
        )


def write_bundle(
    path: StrPath,
    manifest: Manifest,
    graphs: Mapping[str, bytes],
    probe_pixels: np.ndarray,
    probe_features: np.ndarray,
) -> None:
    """Write `graphs` (ONNX by precision) with a probe: distinct images and PyTorch's features for them."""
    members = {f"{precision}.onnx": graph for precision, graph in graphs.items()}
    members["probe_pixels.npy"] = array_bytes(probe_pixels)
    members["probe_features.npy"] = array_bytes(probe_features)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    write_archive(path, FORMAT, {**asdict(manifest), "checksums": checksums}, members)


def cached_path(name: str) -> Path:
    """Where `export` puts a backbone by default, and where `--model NAME` looks for it."""
    return cache_dir() / "bundles" / f"{quote(name, safe='')}{SUFFIX}"


def names_a_file(model: StrPath) -> bool:
    if not isinstance(model, str) or Path(model).is_file():
        return True
    return model.endswith(SUFFIX) or ("/" in model and not model.startswith("timm/"))


def locate(model: StrPath) -> Path:
    """The path that a model name or file stands for. The file need not exist."""
    return Path(model) if names_a_file(model) else cached_path(str(model))


def open_bundle(model: StrPath | Bundle) -> Bundle:
    if isinstance(model, Bundle):
        return model
    path = locate(model)
    if path.is_file():
        return Bundle(path)
    if names_a_file(model):
        raise BundleError(f"there is no bundle file at {path}")
    raise BundleError(
        f"there is no bundle for {model}: run `edgefsl export --backbone {model} --output {path.name}` "
        f"where the export extra is installed, and copy that file to {path}"
    )

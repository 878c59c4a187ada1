"""The file that `edgefsl export` writes: a manifest, ONNX graphs, and a probe that checks each graph."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from edgefsl._util.archive import Archive, Format, array_bytes, write_archive
from edgefsl._util.files import StrPath, cache_dir
from edgefsl._util.urls import scheme_of
from edgefsl.errors import BackendError, BundleError

FORMAT = Format("bundle", version=2, error=BundleError, fix="copy or export it again")
SUFFIX = ".bundle"
POOLED, PATCHES = "pooled", "patches"  # the graphs
INPUT_NAME = "pixels"  # (N, height, width, 3) uint8 RGB
OUTPUT_NAME = "features"  # of the pooled graph: (N, dimension) float32, unit length

# The minimum cosine to PyTorch's features that each precision must reach on every probe image.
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


@dataclass(frozen=True)
class PatchLayout:
    """The shape of the patch graph's features."""

    stride: int  # input pixels a patch, along each side
    multiple: int  # the input's width and height are multiples of this
    channels: tuple[int, ...]  # of each block of the network that a patch's feature is joined from


class PatchGraph(NamedTuple):
    """The graph that inspection runs, with a probe: one run's inputs, and PyTorch's outputs for them."""

    layout: PatchLayout
    graphs: Mapping[str, bytes]  # ONNX, by precision
    inputs: Mapping[str, np.ndarray]
    outputs: Mapping[str, np.ndarray]


class Bundle:
    """An open bundle. Graphs are read when they are asked for.

    Args:
        path: The file.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._archive = Archive(path, FORMAT)
        with self._archive.reading():
            fields = dict(self._archive.manifest)
            self._checksums: dict[str, str] = dict(fields.pop("checksums"))
            self.outdated = "graphs" not in fields  # format 1, which has the pooled graph alone
            self._graphs = dict(fields.pop("graphs", {POOLED: {}}))
            self.graph_names = tuple(self._graphs)
            self.patch_layout = _patch_layout(**self._graphs[PATCHES]) if PATCHES in self._graphs else None
            fields["preprocessing"] = Preprocessing.from_json(fields["preprocessing"])
            self.manifest = Manifest(**fields)
            self.precisions = tuple(name for name in PROBE_COSINE if _member(name) in self._checksums)
            self.probe_pixels = self._archive.read_array("probe_pixels.npy")
            self.probe_features = self._archive.read_array("probe_features.npy")

    def digest(self, precision: str, name: str = POOLED) -> str:
        """The SHA-256 of one graph, without reading the graph."""
        if precision not in self.precisions:
            raise BundleError(
                f"{self.path} has no {precision} graph, only {', '.join(self.precisions)}"
                + (": export it with --int8 DIR" if precision == "int8" else "")
            )
        if _member(precision, name) not in self._checksums:
            raise BundleError(f"{self.path} has no {name} graph: export it again")
        return self._checksums[_member(precision, name)]

    def graph(self, precision: str, name: str = POOLED) -> bytes:
        """One ONNX graph, checked against its checksum."""
        expected, member = self.digest(precision, name), _member(precision, name)
        graph = self._archive.read(member)
        with self._archive.reading():
            if hashlib.sha256(graph).hexdigest() != expected:
                raise ValueError(f"{member} fails its checksum")
        return graph

    def patch_probe(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Inputs for the patch graph, and PyTorch's outputs for them."""
        with self._archive.reading():
            inputs, outputs = (
                {
                    name: self._archive.read_array(f"{PATCHES}/{name}.npy")
                    for name in self._graphs[PATCHES][side]
                }
                for side in ("inputs", "outputs")
            )
        return inputs, outputs


def _patch_layout(stride: int, multiple: int, channels: list[int], **_: object) -> PatchLayout:
    if min(stride, multiple, *channels) < 1:
        raise ValueError("the patch layout is not positive")
    return PatchLayout(stride, multiple, tuple(channels))


def _member(precision: str, name: str = POOLED) -> str:
    if name == POOLED:
        return f"{precision}.onnx"
    return f"{name}/{'fp32' if precision == 'fp32' else 'fp16'}.onnx"  # only the pooled graph is quantised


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


def check_patch_outputs(
    outputs: Mapping[str, np.ndarray], reference: Mapping[str, np.ndarray], precision: str, runner: str
) -> None:
    """Raise unless each output of the patch graph matches PyTorch's `reference`, in direction and length."""
    for name, expected in reference.items():
        length = np.linalg.norm(expected)
        found, wanted = (array.reshape(1, -1) / length for array in (outputs[name], expected))
        check_features(found, wanted, "fp32" if precision == "fp32" else "fp16", f"{runner}, for {name},")


def write_bundle(
    path: StrPath,
    manifest: Manifest,
    graphs: Mapping[str, bytes],
    probe_pixels: np.ndarray,
    probe_features: np.ndarray,
    patches: PatchGraph | None = None,
) -> None:
    """Write the pooled `graphs` (ONNX by precision) and their probe: images, and PyTorch's features."""
    members = {_member(precision): graph for precision, graph in graphs.items()}
    arrays = {"probe_pixels": probe_pixels, "probe_features": probe_features}
    described = {POOLED: {"inputs": [INPUT_NAME], "outputs": [OUTPUT_NAME]}}
    if patches:
        members |= {_member(precision, PATCHES): graph for precision, graph in patches.graphs.items()}
        arrays |= {
            f"{PATCHES}/{name}": array for name, array in {**patches.inputs, **patches.outputs}.items()
        }
        described[PATCHES] = {
            "inputs": [*patches.inputs],
            "outputs": [*patches.outputs],
            **asdict(patches.layout),
        }
    members |= {f"{name}.npy": array_bytes(array) for name, array in arrays.items()}
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
    write_archive(path, FORMAT, {**asdict(manifest), "graphs": described, "checksums": checksums}, members)


def cached_path(name: str) -> Path:
    """Where `export` puts a backbone by default, and where `--model NAME` looks for it."""
    return cache_dir() / "bundles" / f"{quote(name, safe='')}{SUFFIX}"


def names_a_file(model: StrPath) -> bool:
    """Whether `model` is a path, and not the name of a backbone."""
    if not isinstance(model, str) or Path(model).is_file() or _is_model_folder(model):
        return True
    return model.endswith(SUFFIX) or ("/" in model and not model.startswith(("timm/", "hf-hub:")))


def _is_model_folder(model: str) -> bool:
    return model.startswith("local-dir:") or Path(model, "config.json").is_file()


def locate(model: StrPath) -> Path:
    """The path that a model name or file stands for. The file need not exist."""
    return Path(model) if names_a_file(model) else cached_path(str(model))


def open_bundle(model: StrPath | Bundle) -> Bundle:
    """The bundle for a backbone's name or a file. If there is none, the error says how to make it."""
    if isinstance(model, Bundle):
        return model
    if scheme_of(str(model)):  # the messages below would repeat its password
        raise BundleError("the model is a URL: download the bundle, and name that file")
    path = locate(model)
    if path.is_file():
        return Bundle(path)
    if _is_model_folder(str(model)) or path.is_dir():
        folder = str(model).removeprefix("local-dir:")
        raise BundleError(
            f"{folder} is a folder: make a bundle of it with `edgefsl export --backbone local-dir:{folder}`"
        )
    if names_a_file(model):
        raise BundleError(f"there is no bundle file at {path}")
    raise BundleError(
        f"there is no bundle for {model}: run `edgefsl export --backbone {model} --output {path.name}` "
        f"where the export extra is installed, and copy that file to {path}"
    )

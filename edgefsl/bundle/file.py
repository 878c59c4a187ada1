"""The file that `edgefsl export` writes: a manifest, ONNX graphs, and a probe that checks each graph."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgefsl._util.archive import Archive, Format, array_bytes, write_archive
from edgefsl._util.files import StrPath
from edgefsl.bundle.probe import PROBE_COSINE
from edgefsl.errors import BundleError

FORMAT = Format("bundle", version=2, error=BundleError, fix="copy or export it again")
POOLED, PATCHES = "pooled", "patches"  # the graphs
INPUT_NAME = "pixels"  # (N, height, width, 3) uint8 RGB
OUTPUT_NAME = "features"  # of the pooled graph: (N, dimension) float32, unit length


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
            self._graphs = dict(fields.pop("graphs", {POOLED: {}}))  # format 1 has only the pooled graph
            self.graph_names = tuple(self._graphs)
            self.patch_layout = _patch_layout(**self._graphs[PATCHES]) if PATCHES in self._graphs else None
            fields["preprocessing"] = Preprocessing.from_json(fields["preprocessing"])
            self.manifest = Manifest(**fields)
            self.precisions = tuple(name for name in PROBE_COSINE if _member(name) in self._checksums)
            self.probe_pixels = self._archive.read_array("probe_pixels.npy")
            self.probe_features = self._archive.read_array("probe_features.npy")

    @property
    def why_no_patches(self) -> str:
        """What to tell a user who needs the patch graph, where `patch_layout` is None."""
        name = self.manifest.name
        if self._archive.version == 1:
            return (
                f"{self.path} is of format 1, which cannot inspect or find objects: replace it with a new "
                f"export, from `edgefsl export --backbone {name}`"
            )
        return f"{name} has no patch features, and cannot inspect or find objects: use another --model"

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

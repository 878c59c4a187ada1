"""Exporting a backbone to a bundle, and choosing its place in the cache."""

import logging
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from edgefsl._util.files import StrPath, check_output
from edgefsl._util.kinds import Kind
from edgefsl.bundle import (
    INPUT_NAME,
    OUTPUT_NAME,
    Bundle,
    Manifest,
    PatchGraph,
    cached_path,
    check_features,
    write_bundle,
)
from edgefsl.errors import BundleError, EdgeFSLError
from edgefsl.images.datasets import Classes, flatten, labelled_images
from edgefsl.solvers.novelty import typical_spread
from edgefsl_export import spta
from edgefsl_export.backbones import Backbone, default_preprocessing, explained, load_backbone
from edgefsl_export.embedder import Embedder
from edgefsl_export.graphs import OPSET, check_format, features_of, trace
from edgefsl_export.half import to_half
from edgefsl_export.int8 import INT8_OPSET, quantise
from edgefsl_export.patches import patch_graph
from edgefsl_export.reading import read_pixels

log = logging.getLogger(__name__)

SAMPLE = Path(__file__).with_name("sample")
# Five unlike images of the sample. They are checked in batches of four and one, and the trace sees two.
PROBE = [2, 18, 30, 46, 58]
TRACED_BATCH = 2
ONE_PER_CLASS = slice(None, None, 4)  # none of them is in the probe
HASH_DIGITS = 8


def export_bundle(
    backbone: str | None = None,
    output: StrPath | None = None,
    *,
    checkpoint: StrPath | None = None,
    size: int | None = None,
    int8: StrPath | None = None,
) -> Path:
    """Export a backbone, check each graph against PyTorch, and return the path of the bundle.

    Args:
        backbone: Its name. By default it is the one that `checkpoint` records, or else `mobilenet`.
        output: The file to write. By default the bundle goes to the cache.
        checkpoint: A file of weights to use in place of the published ones.
        size: The side of the pooled graph's input in pixels, in place of the backbone's own.
        int8: A folder of classes on which to calibrate and check an INT8 graph.
    """
    if output:
        check_output(output, Kind.BUNDLE)
    int8_classes = None if int8 is None else labelled_images(int8)
    source = load_backbone(backbone, checkpoint, size)
    paths, targets = flatten(labelled_images(SAMPLE / "eurosat") | labelled_images(SAMPLE / "trashnet"))
    pixels = read_pixels(paths, source.preprocessing)
    with explained(f"export {source.name} at {source.preprocessing.size} px"):
        features = Embedder(source).embed(pixels)
        graphs, notes = _checked_graphs(source, pixels, features, int8_classes)
    patches = _patch_graph(source, pixels[PROBE[-1]])
    manifest = _manifest(source, features, targets, notes)

    if output is None:
        name = _cache_name(manifest, checkpoint is not None)
        path = cached_path(name)
        manifest, graphs = _with_earlier_int8(path, manifest, graphs)
    else:
        name, path = str(output), Path(output)
    write_bundle(path, manifest, graphs, pixels[PROBE], features[PROBE], patches)
    log.info("Exported %s in %s: use it with --model %s", source.name, ", ".join(graphs), name)
    if not source.trained:
        log.info("Its weights are random, so it serves for timing only: --checkpoint gives it trained ones")
    return path


def _checked_graphs(
    source: Backbone, pixels: np.ndarray, features: np.ndarray, int8_classes: Classes | None
) -> tuple[dict[str, bytes], dict[str, str]]:
    """The graph of each precision, and notes for the manifest, given the sample and PyTorch's features."""
    probe, notes = pixels[PROBE], {}
    batch = {0: "batch"}
    examples = [torch.from_numpy(probe[:TRACED_BATCH])]
    full = trace(Embedder(source).eval(), examples, {INPUT_NAME: batch}, {OUTPUT_NAME: batch})
    full.graph.output[0].type.tensor_type.shape.dim[1].dim_value = source.dimension
    models = {"fp32": full, "fp16": to_half(full, probe)}
    if int8_classes is not None:
        models["int8"], notes["int8"] = quantise(
            full, int8_classes, source.preprocessing, pixels[ONE_PER_CLASS]
        )
        log.info("INT8: %s", notes["int8"])
    for precision, model in models.items():
        check_format(model, INT8_OPSET if precision == "int8" else OPSET)
        check_features(features_of(model, probe), features[PROBE], precision, f"{source.name} in ONNX")
    return {precision: model.SerializeToString() for precision, model in models.items()}, notes


def _patch_graph(source: Backbone, image: np.ndarray) -> PatchGraph | None:
    """A network that takes one size only, or has no suitable feature maps, can still classify."""
    try:
        with explained("export its patch features"):
            return patch_graph(source, image)
    except EdgeFSLError as error:
        log.warning("%s will classify, but not inspect for defects: %s", source.name, error)
        return None


def _manifest(source: Backbone, features: np.ndarray, targets: np.ndarray, notes: dict[str, str]) -> Manifest:
    versions = {package: version(package) for package in ("edgefsl", "torch", "timm", "onnx")}
    return Manifest(
        name=source.name,
        weights=source.fingerprint(),
        trained=source.trained,
        dimension=source.dimension,
        preprocessing=source.preprocessing,
        spread=typical_spread(features, targets),
        license=source.license,
        provenance=source.provenance | notes | versions,
    )


def _cache_name(manifest: Manifest, from_checkpoint: bool) -> str:
    """The backbone's name if the bundle is what that name stands for, and else a longer one.

    Saved classifiers rely on the weights that a name finds, so trained weights are never replaced by others.
    """
    name, size = manifest.name, manifest.preprocessing.size
    if name.startswith("local-dir:"):  # a folder changes, so its plain name must not find a stale bundle
        return f"{Path(name).name}-{size}px-{manifest.weights[:HASH_DIGITS]}"
    if size != default_preprocessing(manifest.name).size:
        name += f"-{size}px"
    stands_for_hub_weights = manifest.name not in spta.NETWORKS
    if (from_checkpoint and stands_for_hub_weights) or _holds_other_weights(name, manifest):
        name += f"-{manifest.weights[:HASH_DIGITS]}"
    return name


def _holds_other_weights(name: str, manifest: Manifest) -> bool:
    with suppress(FileNotFoundError, BundleError):  # exporting again is the cure for a damaged bundle
        present = Bundle(cached_path(name)).manifest
        return present.trained and present.weights != manifest.weights
    return False


def _with_earlier_int8(
    path: Path, manifest: Manifest, graphs: dict[str, bytes]
) -> tuple[Manifest, dict[str, bytes]]:
    """Carry over the INT8 graph of the same network at `path`, whose calibration images may be gone."""
    with suppress(FileNotFoundError, BundleError):
        earlier = Bundle(path)
        same = (earlier.manifest.weights, earlier.manifest.preprocessing) == (
            manifest.weights,
            manifest.preprocessing,
        )
        if same and "int8" in earlier.precisions and "int8" not in graphs:
            provenance = earlier.manifest.provenance | manifest.provenance
            return replace(manifest, provenance=provenance), graphs | {"int8": earlier.graph("int8")}
    return manifest, graphs

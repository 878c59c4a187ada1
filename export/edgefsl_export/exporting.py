"""Weights to a bundle."""

import logging
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx

from edgefsl._util.files import StrPath
from edgefsl.bundle import Manifest, cached_path, check_features, write_bundle
from edgefsl.errors import InputError
from edgefsl.images.datasets import Classes, flatten, labelled_images
from edgefsl.solvers.novelty import typical_spread
from edgefsl_export.backbones import Backbone, explained, load_backbone
from edgefsl_export.destination import cache_name, with_earlier_int8
from edgefsl_export.embedder import Embedder
from edgefsl_export.graphs import IR_VERSION, OPSET, features_of
from edgefsl_export.half import to_half
from edgefsl_export.int8 import quantise
from edgefsl_export.reading import read_pixels
from edgefsl_export.tracing import trace

log = logging.getLogger(__name__)

SAMPLE = Path(__file__).with_name("sample")
# Five unlike images of the sample. They are checked in batches of four and one, and the trace sees two.
PROBE = [2, 18, 30, 46, 58]
TRACED_BATCH = 2
ONE_PER_CLASS = slice(None, None, 4)  # none of them is in the probe


def export_bundle(
    backbone: str | None = None,
    output: StrPath | None = None,
    *,
    checkpoint: StrPath | None = None,
    size: int | None = None,
    int8: StrPath | None = None,
) -> Path:
    """Export a backbone, check each graph against PyTorch, and return the path of the bundle.

    `int8` is a folder of classes on which to calibrate and judge an INT8 graph. Without `output`, the bundle
    goes to the cache.
    """
    if output and checkpoint and Path(output).resolve() == Path(checkpoint).resolve():
        raise InputError(f"{output} is the checkpoint, and would be lost: choose another --output")
    int8_classes = None if int8 is None else labelled_images(int8)
    source = load_backbone(backbone, checkpoint, size)
    paths, targets = flatten(labelled_images(SAMPLE / "eurosat") | labelled_images(SAMPLE / "trashnet"))
    pixels = read_pixels(paths, source.preprocessing)
    with explained(f"export {source.name} at {source.preprocessing.size} px"):
        features = Embedder(source).embed(pixels)
        graphs, notes = _checked_graphs(source, pixels, features, int8_classes)
    manifest = _manifest(source, features, targets, notes)

    if output is None:
        name = cache_name(manifest, checkpoint is not None)
        path = cached_path(name)
        manifest, graphs = with_earlier_int8(path, manifest, graphs)
    else:
        name, path = str(output), Path(output)
    write_bundle(path, manifest, graphs, pixels[PROBE], features[PROBE])
    log.info("Exported %s in %s: use it with --model %s", source.name, ", ".join(graphs), name)
    if not source.trained:
        log.info("Its weights are random, so it serves for timing only: --checkpoint gives it trained ones")
    return path


def _checked_graphs(
    source: Backbone, pixels: np.ndarray, features: np.ndarray, int8_classes: Classes | None
) -> tuple[dict[str, bytes], dict[str, str]]:
    """The graph of each precision, and notes for the manifest, given the sample and PyTorch's features."""
    probe, notes = pixels[PROBE], {}
    full = trace(Embedder(source).eval(), probe[:TRACED_BATCH], source.dimension)
    models = {"fp32": full, "fp16": to_half(full, probe)}
    if int8_classes is not None:
        models["int8"], notes["int8"] = quantise(
            full, int8_classes, source.preprocessing, pixels[ONE_PER_CLASS]
        )
        log.info("INT8: %s", notes["int8"])
    for precision, model in models.items():
        _check_format(model)
        check_features(features_of(model, probe), features[PROBE], precision, f"{source.name} in ONNX")
    return {precision: model.SerializeToString() for precision, model in models.items()}, notes


def _check_format(model: onnx.ModelProto) -> None:
    """TensorRT 10.3 reads no newer ONNX, and a bundle has no place for weights in a file of their own."""
    opsets = {(entry.domain, entry.version) for entry in model.opset_import}
    if opsets != {("", OPSET)} or model.ir_version != IR_VERSION:
        raise ValueError(
            f"PyTorch wrote opsets {opsets} and IR {model.ir_version}, not {OPSET} and {IR_VERSION}"
        )
    if any(tensor.external_data for tensor in model.graph.initializer):
        raise ValueError("its weights do not fit in one ONNX file")
    onnx.checker.check_model(model, full_check=True)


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

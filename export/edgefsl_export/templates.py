"""Writes the runtime's templates. Run `python -m edgefsl_export.templates` after any change to the graphs."""

import json
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

import numpy as np
import onnx

from edgefsl.bundle import PATCHES, POOLED, Bundle, PatchGraph, write_bundle
from edgefsl.bundle.template import BLANK, INDEX, Slot, template_path
from edgefsl.bundle.weights import WEIGHTS, load_weights
from edgefsl_export.exporting import export_bundle

TOLERANCE = 1e-4  # of a tensor's length


def write_template(name: str) -> None:
    """Export a backbone, find each published tensor in its graphs, and blank it."""
    tensors = load_weights(name)
    candidates = {slot: slot.values(tensors) for slot in _candidates(tensors)}
    with tempfile.TemporaryDirectory() as folder:
        path = export_bundle(name, Path(folder, "bundle"))
        used = _refold(path, candidates)
        blank = bytearray(path.read_bytes())
    slots = []
    for slot in used:
        content = candidates[slot].tobytes()
        while (offset := blank.find(content)) >= 0:
            blank[offset : offset + len(content)] = bytes(len(content))
            slots.append(slot._replace(offset=offset))
    with zipfile.ZipFile(template_path(name), "w", zipfile.ZIP_DEFLATED, compresslevel=9) as template:
        template.writestr(BLANK, blank)
        template.writestr(INDEX, json.dumps(sorted(slots)))


def _refold(path: Path, candidates: Mapping[Slot, np.ndarray]) -> set[Slot]:
    """Rewrite a bundle with NumPy's folded weights, and return the candidates that it holds.

    PyTorch's differ in the last bit, because its square root depends on the processor.
    """
    bundle, used = Bundle(path), set()

    def refolded(precision: str, graph: str) -> bytes:
        model = onnx.load_from_string(bundle.graph(precision, graph))
        for tensor in model.graph.initializer:
            exported = onnx.numpy_helper.to_array(tensor)
            for slot, values in candidates.items():
                if _are_close(values, exported):
                    tensor.raw_data = values.tobytes()
                    used.add(slot)
        return model.SerializeToString()

    pooled, patches = (
        {one: refolded(one, graph) for one in bundle.precisions} for graph in (POOLED, PATCHES)
    )
    assert bundle.patch_layout
    patch_graph = PatchGraph(bundle.patch_layout, patches, *bundle.patch_probe())
    write_bundle(path, bundle.manifest, pooled, bundle.probe_pixels, bundle.probe_features, patch_graph)
    return used


def _are_close(values: np.ndarray, exported: np.ndarray) -> bool:
    if (values.shape, values.dtype) != (exported.shape, exported.dtype):
        return False
    exact = values.astype(np.float64)
    return bool(np.linalg.norm(exact - exported) < TOLERANCE * np.linalg.norm(exact))


def _candidates(tensors: Mapping[str, np.ndarray]) -> Iterator[Slot]:
    """Each weight and bias in both precisions: as it is, and with each norm of its block folded in."""
    norms = [name.removesuffix(".running_var") for name in tensors if name.endswith(".running_var")]
    for (name, values), dtype in product(tensors.items(), ("<f4", "<f2")):
        layer, _, role = name.rpartition(".")
        if role in ("weight", "bias") and layer not in norms:
            yield Slot(0, dtype, name, None)
        for norm in norms:
            beside = norm.rpartition(".")[0] == layer.rpartition(".")[0]
            fits = beside and values.ndim == 4 and len(values) == len(tensors[f"{norm}.bias"])
            if fits or name == f"{norm}.bias":
                yield Slot(0, dtype, name, norm)


if __name__ == "__main__":
    for backbone in WEIGHTS:
        write_template(backbone)

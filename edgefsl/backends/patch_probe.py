"""A probe of the patch graph at any shapes, since a bundle holds PyTorch's answer for one small image only.

The answer comes from ONNX's reference implementation, in NumPy, which shares no code with a GPU's libraries.
ONNX Runtime would be faster, but its Arm builds can abort on a Jetson whose power mode turns cores off.
"""

import hashlib
import io
import logging
from typing import Any

import numpy as np

from edgefsl._util.files import cache_dir
from edgefsl.backends.cuda.cache import fingerprint, load_or_make
from edgefsl.bundle import INPUT_NAME, PATCHES, Bundle, check_patch_outputs
from edgefsl.errors import BackendError

log = logging.getLogger(__name__)

Arrays = dict[str, np.ndarray]
Shapes = tuple[tuple[str, tuple[int, ...]], ...]  # each input's name and shape


def probe_of_shapes(bundle: Bundle, shapes: Shapes) -> tuple[Arrays, Arrays]:
    """Inputs of these shapes, and the right outputs. Working those out takes seconds, so they are cached."""
    small_inputs, pytorchs = bundle.patch_probe()
    inputs = _enlarged(small_inputs, shapes)

    def evaluate() -> bytes:
        _, height, width, _ = inputs[INPUT_NAME].shape
        log.info("Working out the answer that checks the GPU at %d×%d pixels", width, height)
        evaluator = _evaluator(bundle)
        check_patch_outputs(
            _run(evaluator, small_inputs), pytorchs, "fp32", "ONNX's reference implementation"
        )
        np.savez(stream := io.BytesIO(), **_run(evaluator, inputs))  # type: ignore[arg-type]
        return stream.getvalue()

    checksums = [hashlib.sha256(array.data).digest() for array in inputs.values()]
    path = cache_dir() / "probes" / f"{fingerprint(bundle.digest('fp32', PATCHES), shapes, checksums)}.probe"
    return inputs, load_or_make(path, evaluate, lambda saved: dict(np.load(io.BytesIO(saved))))


def _enlarged(probe: Arrays, shapes: Shapes) -> Arrays:
    """The probe's image tiled, and its bank stretched, so that each patch still has a clear nearest one."""
    inputs = {}
    for name, shape in shapes:
        indices = [
            np.arange(wanted) % given if name == INPUT_NAME else np.arange(wanted) * given // wanted
            for wanted, given in zip(shape, probe[name].shape, strict=True)
        ]
        inputs[name] = np.ascontiguousarray(probe[name][np.ix_(*indices)])
    inputs["keys"] *= len(probe["keys"]) / len(inputs["keys"])  # each component now counts several times
    return inputs


def _evaluator(bundle: Bundle) -> Any:
    try:
        from onnx.reference import ReferenceEvaluator
        from onnx.reference.op_run import OpRun
    except ImportError as error:
        raise BackendError(
            f"onnx is not installed ({error}), and checks a GPU's patch features: pip install onnx"
        ) from error

    class GatherElements(OpRun):
        """Before onnx 1.24, which JetPack 6's Python lacks, its own fails on an axis longer than 32."""

        def _run(self, data: np.ndarray, indices: np.ndarray, axis: int) -> tuple[np.ndarray]:
            return (np.take_along_axis(data, indices, axis),)

    return ReferenceEvaluator(bundle.graph("fp32", PATCHES), new_ops=[GatherElements])


def _run(evaluator: Any, inputs: Arrays) -> Arrays:
    """Node by node: the evaluator's own `run` keeps every tensor, which can take gigabytes."""
    nodes = evaluator.rt_nodes_
    tensors: dict[str, Any] = {"": None, **evaluator.rt_inits_, **inputs}  # "" is an input that is left out
    last_readers = {name: node for node in nodes for name in node.input}
    for node in nodes:
        tensors.update(zip(node.output, node.run(*(tensors[name] for name in node.input)), strict=False))
        for name in set(node.input).difference(evaluator.output_names):
            if last_readers[name] is node:
                del tensors[name]
    return {name: tensors[name] for name in evaluator.output_names}

"""Tracing, editing, running and checking ONNX graphs that TensorRT 10 and 11 both read."""

import io
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from edgefsl.backends.onnxruntime import open_session
from edgefsl.bundle import INPUT_NAME, OUTPUT_NAME

OPSET = 17
IR_VERSION = 8
BATCH = 4

DynamicAxes = Mapping[str, Mapping[int, str]]  # for each tensor's name, the names of its axes that may vary


def trace(
    module: torch.nn.Module, examples: Sequence[torch.Tensor], inputs: DynamicAxes, outputs: DynamicAxes
) -> onnx.ModelProto:
    """The FP32 graph of `module`, from one example of each input."""
    stream = io.BytesIO()
    # The tracer warns of whatever might not carry over to other inputs. The checks test that instead.
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(examples),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: dict(axes) for name, axes in {**inputs, **outputs}.items()},
            opset_version=OPSET,
            dynamo=False,  # the newer exporter cannot write opset 17
        )
    return _with_plain_constants(onnx.load_from_string(stream.getvalue()))


def _with_plain_constants(model: onnx.ModelProto) -> onnx.ModelProto:
    """Make every constant an initializer. The tracer writes some as nodes, and repeated ones as aliases."""
    constants, nodes = constants_of(model), []
    for node in model.graph.node:
        if node.op_type == "Constant":
            constants[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        elif node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
        else:
            nodes.append(node)
    return rebuilt(model, nodes, constants)


def check_format(model: onnx.ModelProto, opset: int = OPSET) -> None:
    """TensorRT 10.3 reads no newer ONNX, and a bundle has no place for weights in a file of their own."""
    opsets = {(entry.domain, entry.version) for entry in model.opset_import}
    if opsets != {("", opset)} or model.ir_version != IR_VERSION:
        raise ValueError(
            f"PyTorch wrote opsets {opsets} and IR {model.ir_version}, not {opset} and {IR_VERSION}"
        )
    if any(tensor.external_data for tensor in model.graph.initializer):
        raise ValueError("its weights do not fit in one ONNX file")
    onnx.checker.check_model(model, full_check=True)


def constants_of(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def rebuilt(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], constants: Mapping[str, np.ndarray]
) -> onnx.ModelProto:
    """A model with the input and output of `model`, these nodes, and the constants that they use."""
    used = {name for node in nodes for name in node.input}
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items() if name in used]
    graph = helper.make_graph(nodes, "edgefsl", model.graph.input, model.graph.output, weights)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=IR_VERSION)


def with_inputs(node: onnx.NodeProto, inputs: Iterable[str]) -> onnx.NodeProto:
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    copy.input[:] = inputs
    return copy


def tensors_of(
    model: onnx.ModelProto, names: Sequence[str], pixels: np.ndarray
) -> Iterator[list[np.ndarray]]:
    """The values of any tensors, inner ones too, for each batch of `pixels` in turn."""
    opened = onnx.ModelProto()
    opened.CopyFrom(model)
    opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != OUTPUT_NAME)
    session = open_session(opened.SerializeToString())
    for start in range(0, len(pixels), BATCH):
        yield session.run(names, {INPUT_NAME: pixels[start : start + BATCH]})


def features_of(model: onnx.ModelProto, pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([features for (features,) in tensors_of(model, [OUTPUT_NAME], pixels)])

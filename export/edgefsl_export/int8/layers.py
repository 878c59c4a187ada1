"""The convolutions that can run in INT8, and the graph in which some of them do."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto, helper

from edgefsl_export.graphs import constants_of, rebuilt, with_inputs

WEIGHT_LEVELS = 63  # x86 without VNNI adds two products in 16 bits, which larger weights would overflow
MIN_SCALE = 2**-23  # FP16 holds it


@dataclass(frozen=True)
class Layer:
    """A convolution and the tensors that pass to INT8 with it."""

    convolution: NodeProto
    edges: list[tuple[str, str]]  # (reading node, tensor)


@dataclass(frozen=True)
class Range:
    """What calibration found of one tensor."""

    scale: float  # the size of one INT8 step
    means: np.ndarray  # (C,)


def readers_of(model: onnx.ModelProto) -> dict[str, list[NodeProto]]:
    readers = defaultdict(list)
    for node in model.graph.node:
        for name in node.input:
            readers[name].append(node)
    return readers


def find_layers(model: onnx.ModelProto) -> list[Layer]:
    """Every convolution but the first and those on pooled features, which cost little and are sensitive."""
    values = onnx.shape_inference.infer_shapes(model, data_prop=True).graph.value_info
    pooled = {v.name for v in values if [d.dim_value for d in v.type.tensor_type.shape.dim[2:]] == [1, 1]}
    weights, readers = {tensor.name for tensor in model.graph.initializer}, readers_of(model)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"][1:]
    convolved, layers = {node.output[0] for node in convolutions}, []
    for node in convolutions:
        if node.input[0] in pooled or not weights.issuperset(node.input[1:]):
            continue
        # TensorRT fuses a convolution with the Add and the activation after it, if no Q/DQ stands between
        # them and the Add's shortcut is INT8 too.
        edges = [(node.name, node.input[0])]
        match readers[node.output[0]]:
            case [add] if add.op_type == "Add":
                main, shortcut = sorted(add.input, key=lambda name: name not in convolved)
                if main == node.output[0] and shortcut not in weights:
                    edges.append((add.name, shortcut))
        layers.append(Layer(node, edges))
    return layers


def with_int8(
    model: onnx.ModelProto, layers: Iterable[Layer], ranges: Mapping[str, Range]
) -> onnx.ModelProto:
    """Add Q/DQ as TensorRT wants it: signed, symmetric, a pair for each reader, and none on a bias."""
    constants, nodes = constants_of(model), []
    edge_scales: dict[tuple[str, str], np.ndarray] = {}
    for layer in layers:
        data, weight, *bias = layer.convolution.input
        edge_scales |= {edge: _as_half(np.array(ranges[edge[1]].scale)) for edge in layer.edges}
        scales = _as_half(np.abs(constants[weight]).max(axis=(1, 2, 3)) / WEIGHT_LEVELS)
        edge_scales[layer.convolution.name, weight] = scales
        for name in bias:
            constants[name] = constants[name] - _rounding_shift(constants[weight], scales, ranges[data].means)

    def through_int8(reader: str, name: str) -> str:
        if (scale := edge_scales.get((reader, name))) is None:
            return name
        prefix = f"{reader}/int8/{name}"
        parameters = [f"{prefix}/scale", f"{prefix}/zero"]
        constants[parameters[0]] = scale
        constants[parameters[1]] = np.zeros(scale.shape, np.int8)
        for operator in ("QuantizeLinear", "DequantizeLinear"):
            result = f"{prefix}/{operator}"
            axis = 0 if scale.ndim else None
            nodes.append(helper.make_node(operator, [name, *parameters], [result], result, axis=axis))
            name = result
        return name

    for node in model.graph.node:
        inputs = {name: through_int8(node.name, name) for name in dict.fromkeys(node.input)}
        nodes.append(with_inputs(node, [inputs[name] for name in node.input]))
    return rebuilt(model, nodes, constants)


def _as_half(scales: np.ndarray) -> np.ndarray:
    """Scales that stay as they are when the graph becomes FP16."""
    return np.asarray(np.maximum(scales, MIN_SCALE), np.float16).astype(np.float32)


def _rounding_shift(weight: np.ndarray, scales: np.ndarray, input_means: np.ndarray) -> np.ndarray:
    """How far rounding `weight` (O, I, H, W) moves each output channel's mean (O,), which pooling keeps."""
    steps = scales[:, None, None, None]
    errors = (np.rint(weight / steps) * steps - weight).sum(axis=(2, 3))
    groups = input_means.reshape(-1, weight.shape[1])
    return (errors * groups.repeat(len(weight) // len(groups), axis=0)).sum(axis=1)

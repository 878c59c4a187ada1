"""An FP32 graph to FP16. TensorRT 11 has no FP16 flag, so the types and casts are in the graph."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from edgefsl_export.graphs import constants_of, rebuilt, tensors_of, with_inputs

FULL, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
NETWORK_SCOPE = "/network"  # the tracer names nodes after their modules
HALF_LIMIT = np.finfo(np.float16).max / 2  # with room for images that excite the network more

FULL_OPERATORS = {
    # Squares and long sums overflow FP16, and the small constants that guard divisions vanish in it.
    *("LayerNormalization", "InstanceNormalization", "BatchNormalization", "Softmax"),
    *("ReduceL2", "ReduceSum", "Pow", "Sqrt", "Exp"),
    # These name a type of their own, or take no FP16.
    *("Cast", "ConstantOfShape", "Range", "Resize"),
}


def to_half(model: onnx.ModelProto, pixels: np.ndarray) -> onnx.ModelProto:
    """The network in FP16, but for `FULL_OPERATORS` and the nodes that would overflow on `pixels`.

    Input normalisation and the L2 norm stay in FP32.
    """
    constants = constants_of(model)
    values = onnx.shape_inference.infer_shapes(model).graph.value_info
    computed = [value.name for value in values if value.type.tensor_type.elem_type == FULL]
    reals = {name: array for name, array in constants.items() if array.dtype == np.float32}
    large = {name for name, array in reals.items() if _too_large(array)}
    # ONNX Runtime's CPU provider computes FP16 graphs in FP32, so the later check would not see an overflow.
    for arrays in tensors_of(model, computed, pixels):
        large |= {name for name, array in zip(computed, arrays, strict=True) if _too_large(array)}

    types: dict[str, int] = dict.fromkeys([*computed, *reals], FULL)  # as they are in the new graph
    nodes: list[onnx.NodeProto] = []

    def as_type(name: str, wanted: int) -> str:
        if types.get(name, wanted) == wanted:
            return name
        converted = f"{name}/{'fp16' if wanted == HALF else 'fp32'}"
        if converted not in types:
            types[converted] = wanted
            if name in reals:
                constants[converted] = reals[name].astype(np.float16)
            else:
                nodes.append(helper.make_node("Cast", [name], [converted], converted, to=wanted))
        return converted

    for node in model.graph.node:
        fit = node.op_type not in FULL_OPERATORS and large.isdisjoint([*node.input, *node.output])
        precision = HALF if fit and node.name.startswith(NETWORK_SCOPE) else FULL
        nodes.append(with_inputs(node, [as_type(name, precision) for name in node.input]))
        types |= {name: precision for name in node.output if name in types}
    return rebuilt(model, nodes, constants)


def _too_large(array: np.ndarray) -> bool:
    return bool(np.abs(array).max(initial=0) > HALF_LIMIT)

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator
from torch import nn

from edgefsl.bundle import INPUT_NAME, Bundle, check_features
from edgefsl.errors import BackendError, InputError
from edgefsl_export import export_bundle, exporting
from edgefsl_export.backbones import load_backbone


@pytest.fixture
def export_network(monkeypatch, tmp_path):
    """Export any module in a backbone's place."""

    def export(network):
        backbone = replace(load_backbone("spta-mobilenet", size=16), network=network, dimension=16 * 16 * 3)
        monkeypatch.setattr(exporting, "load_backbone", lambda *arguments: backbone)
        return Bundle(export_bundle(output=tmp_path / "model.bundle"))

    return export


class Computing(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, images):
        return self.function(images.flatten(1))


def input_types(model, operator):
    values = onnx.shape_inference.infer_shapes(model).graph.value_info
    types = {value.name: value.type.tensor_type.elem_type for value in values}
    return {types[node.input[0]] for node in model.graph.node if node.op_type == operator}


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_graphs_have_the_form_that_tensorrt_needs(bundle_path, precision):
    model = onnx.load_from_string(Bundle(bundle_path).graph(precision))
    pixels, features = model.graph.input[0].type.tensor_type, model.graph.output[0].type.tensor_type
    assert (model.ir_version, [entry.version for entry in model.opset_import]) == (8, [17])
    assert [dim.dim_param or dim.dim_value for dim in pixels.shape.dim] == ["batch", 224, 224, 3]
    assert [dim.dim_param or dim.dim_value for dim in features.shape.dim] == ["batch", 1024]
    assert (pixels.elem_type, features.elem_type) == (TensorProto.UINT8, TensorProto.FLOAT)
    assert [node.op_type for node in model.graph.node if INPUT_NAME in node.input] == ["Cast"]


def test_fp16_convolves_in_half_and_takes_the_norm_in_full(bundle_path):
    bundle = Bundle(bundle_path)
    model = onnx.load_from_string(bundle.graph("fp16"))
    assert input_types(model, "Conv") == {TensorProto.FLOAT16}
    assert input_types(model, "ReduceL2") == {TensorProto.FLOAT}
    assert len(bundle.graph("fp16")) < 0.52 * len(bundle.graph("fp32"))


def test_a_transformer_normalises_in_full(save_weights, tmp_path):
    path = export_bundle(
        "timm/test_vit", tmp_path / "vit.bundle", checkpoint=save_weights("timm/test_vit"), size=32
    )
    model = onnx.load_from_string(Bundle(path).graph("fp16"))
    assert input_types(model, "MatMul") == {TensorProto.FLOAT16}
    assert input_types(model, "LayerNormalization") == input_types(model, "Softmax") == {TensorProto.FLOAT}


def test_values_beyond_fp16_stay_in_fp32(export_network):
    bundle = export_network(Computing(lambda x: (x * 1000 * 1000 + 1) / 1000 / 1000 + 1))
    # Unlike ONNX Runtime's CPU provider, the reference evaluator really computes in FP16.
    (features,) = ReferenceEvaluator(bundle.graph("fp16")).run(None, {INPUT_NAME: bundle.probe_pixels})
    check_features(features, bundle.probe_features, "fp16", "the reference evaluator")
    assert TensorProto.FLOAT16 in input_types(onnx.load_from_string(bundle.graph("fp16")), "Mul")


def test_a_graph_that_differs_from_pytorch_is_not_written(export_network, tmp_path):
    with pytest.raises(BackendError, match="wrong fp32 features"):
        export_network(Computing(lambda x: -x if torch.jit.is_tracing() else x))
    assert not any(tmp_path.iterdir())


def test_a_graph_that_only_fits_the_traced_batch_is_not_written(export_network, tmp_path):
    with pytest.raises((BackendError, InputError)):
        export_network(Computing(lambda x: x.reshape(len(x), -1)))
    assert not any(tmp_path.iterdir())


def test_an_operator_that_onnx_lacks_is_one_line(export_network):
    with pytest.raises(InputError, match=r"^cannot export spta-mobilenet at 16 px: [^\n]*digamma[^\n]*$"):
        export_network(Computing(lambda x: torch.digamma(x + 5)))


def test_the_probe_tells_its_images_apart(bundle_path):
    features = Bundle(bundle_path).probe_features
    assert (features @ features.T)[~np.eye(len(features), dtype=bool)].max() < 0.8


def test_equal_biases_stay_plain_weights(tmp_path):
    """The tracer writes a repeated tensor as an alias, which sends TensorRT to a slower convolution."""
    bundle = Bundle(export_bundle("spta-mobilenet", tmp_path / "random.bundle", size=16))
    for precision in bundle.precisions:
        graph = onnx.load_from_string(bundle.graph(precision)).graph
        weights = {name for node in graph.node if node.op_type == "Conv" for name in node.input[1:]}
        assert weights <= {tensor.name for tensor in graph.initializer}

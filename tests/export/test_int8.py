import shutil
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import onnx
import pytest
from doubles import require

from edgefsl import Encoder
from edgefsl.backends.tensorrt.builder import batch_profiles, build_engine
from edgefsl.backends.tensorrt.library import TensorRT
from edgefsl.bundle import Bundle, cached_path
from edgefsl.errors import BundleError, InputError
from edgefsl_export import export_bundle
from edgefsl_export.graphs import constants_of, features_of, tensors_of
from edgefsl_export.int8 import gate
from edgefsl_export.int8.layers import find_layers, with_int8
from edgefsl_export.int8.ranges import channel_peaks, equalised, fit_ranges


@pytest.fixture(scope="module")
def bundle(examples, tmp_path_factory):
    """Fifteen held-out images are too few for a verdict, so the limit is lifted; others test the gate."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gate, "MAX_POINTS_LOST", 100)
        path = tmp_path_factory.mktemp("int8") / "model.bundle"
        return Bundle(export_bundle("mobilenet-small", path, size=128, int8=examples / "support"))


def test_int8_features_stay_close_on_new_images(bundle, examples):
    full, int8 = (
        Encoder(bundle.path, "cpu", precision).embed(examples / "query") for precision in ("fp32", "int8")
    )
    assert 0.98 < (full * int8).sum(axis=1).mean() < 0.9999
    assert "held-out images, 1-shot accuracy" in bundle.manifest.provenance["int8"]


def test_the_pairs_are_as_tensorrt_wants_them(bundle):
    model = onnx.load_from_string(bundle.graph("int8"))
    constants, nodes = constants_of(model), list(model.graph.node)
    quantisers = [node for node in nodes if node.op_type == "QuantizeLinear"]
    assert sum(node.input[0] in constants for node in quantisers) > 20
    for node in quantisers:
        scale, zero = (constants[name] for name in node.input[1:])
        assert zero.dtype == np.int8 and not zero.any() and (scale > 0).all()
        assert scale.ndim == (node.input[0] in constants)  # a scale a channel for weights only
        if scale.ndim:  # so that a pair of products fits the 16 bits of x86 without VNNI
            assert 2 * 255 * np.rint(np.abs(constants[node.input[0]]).T / scale).max() < 2**15
    assert all(constants[node.input[2]].dtype == np.float16 for node in nodes if node.op_type == "Conv")


def test_nothing_stands_between_a_convolution_and_what_tensorrt_fuses_with_it(bundle):
    model = onnx.load_from_string(bundle.graph("int8"))
    writers = {name: node for node in model.graph.node for name in node.output}
    sources = [
        (node.op_type, [writers[name].op_type for name in node.input if name in writers])
        for node in model.graph.node
    ]
    assert ("Add", ["Conv", "DequantizeLinear"]) in sources
    assert ("Add", ["DequantizeLinear", "DequantizeLinear"]) not in sources
    assert ("Relu", ["DequantizeLinear"]) not in sources
    assert not any(kind == "Conv" and "Cast" in inputs for kind, inputs in sources[10:])


@pytest.mark.toolchain
@pytest.mark.filterwarnings("ignore:.*no-ops in TensorRT-RTX")
def test_tensorrt_builds_the_int8_graph(bundle, tmp_path):
    require(find_spec("tensorrt_rtx"), "tensorrt-rtx-cu13")
    options = {"profiles": batch_profiles(128, 8), "workspace": 2**29, "timings_path": tmp_path / "timings"}
    assert len(build_engine(TensorRT(__import__("tensorrt_rtx")), bundle.graph("int8"), **options)) > 1e6


def test_equalising_keeps_the_function_and_evens_the_channels(bundle):
    model, pixels = onnx.load_from_string(bundle.graph("fp32")), bundle.probe_pixels
    even = equalised(model, find_layers(model), pixels)
    np.testing.assert_allclose(features_of(even, pixels), bundle.probe_features, atol=1e-4)

    def evenness(graph):
        names = [
            layer.convolution.input[0] for layer in find_layers(graph) if "conv_dw" in layer.convolution.name
        ]
        return [np.median(peaks) / peaks.max() for peaks in channel_peaks(graph, names, pixels).values()]

    assert min(evenness(model)) < 0.2 < 0.9 < min(evenness(even))


def test_biases_make_up_for_rounded_weights(bundle):
    model, pixels = onnx.load_from_string(bundle.graph("fp32")), bundle.probe_pixels
    layer = find_layers(model)[-1]
    ranges, output = fit_ranges(model, [layer], pixels), layer.convolution.output
    blind = {name: replace(found, means=0 * found.means) for name, found in ranges.items()}
    graphs = model, with_int8(model, [layer], ranges), with_int8(model, [layer], blind)
    exact, corrected, uncorrected = (
        np.concatenate([maps for (maps,) in tensors_of(graph, output, pixels)]).mean(axis=(0, 2, 3))
        for graph in graphs
    )
    assert np.abs(corrected - exact).mean() < 0.5 * np.abs(uncorrected - exact).mean()


def test_a_graph_that_loses_accuracy_is_not_written(examples, tmp_path, monkeypatch):
    def coarse(*arguments):
        return {
            name: replace(found, scale=1000 * found.scale) for name, found in fit_ranges(*arguments).items()
        }

    monkeypatch.setattr(gate, "fit_ranges", coarse)
    monkeypatch.setattr(gate, "choose_layers", lambda model, layers, *rest: layers)
    with pytest.raises(BundleError, match="INT8 loses more than 1 point"):
        export_bundle("mobilenet-small", tmp_path / "model.bundle", size=64, int8=examples / "support")
    assert not any(tmp_path.iterdir())


def test_exporting_again_keeps_the_calibrated_graph(bundle, own_cache):
    (cached := cached_path("mobilenet-small-128px")).parent.mkdir(parents=True)
    shutil.copyfile(bundle.path, cached)
    again = Bundle(export_bundle("mobilenet-small", size=128))
    assert (again.path, again.graph("int8")) == (cached, bundle.graph("int8"))
    assert again.manifest.provenance == bundle.manifest.provenance


def test_no_image_both_calibrates_and_tests():
    classes = {
        label: [f"{label}{index}" for index in range(size)]
        for label, size in zip("abcd", (1, 4, 30, 2000), strict=True)
    }
    calibrating, testing = (
        {path for paths in part.values() for path in paths} for part in gate.split_images(classes)
    )
    assert calibrating.isdisjoint(testing)
    assert len(calibrating) <= gate.CALIBRATION_IMAGES < len(testing) <= gate.TEST_IMAGES
    with pytest.raises(InputError, match="2 or more classes with 4 or more"):
        gate.split_images({"a": classes["a"], "c": classes["c"]})


def test_a_transformer_is_refused(save_weights, examples, tmp_path):
    options = {"checkpoint": save_weights("timm/test_vit"), "size": 32, "int8": examples / "support"}
    with pytest.raises(BundleError, match="convolutional backbones only"):
        export_bundle("timm/test_vit", tmp_path / "model.bundle", **options)

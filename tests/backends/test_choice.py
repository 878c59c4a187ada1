"""Which back end starts on a machine whose GPU is missing or out of reach."""

import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

from edgefsl.backends import selection as backends
from edgefsl.backends.cuda.device import gpu_present
from edgefsl.backends.selection import open_backend
from edgefsl.bundle import Bundle, check_features, write_bundle
from edgefsl.errors import BackendError, BundleError, InputError

no_gpu = pytest.mark.skipif(gpu_present(), reason="needs a machine with no GPU")


@pytest.fixture(scope="module")
def bundle(bundle_path):
    return Bundle(bundle_path)


def test_the_cpu_embeds_any_number_of_images(bundle):
    backend = open_backend(bundle, "cpu")
    for count in 1, 9:
        rows = np.arange(count) % len(bundle.probe_pixels)
        check_features(
            backend.embed(bundle.probe_pixels[rows]), bundle.probe_features[rows], "fp32", "the CPU"
        )
    backend.close()
    with pytest.raises(BackendError, match="closed"):
        backend.embed(bundle.probe_pixels)


def test_a_graph_that_fails_its_probe_or_does_not_load_is_refused(bundle, tmp_path):
    graphs = {"fp32": bundle.graph("fp32"), "fp16": b"not ONNX"}
    swapped = np.roll(bundle.probe_features, 1, axis=0)
    write_bundle(tmp_path / "a.bundle", bundle.manifest, graphs, bundle.probe_pixels, swapped)
    for precision, message in ("fp32", "gives wrong fp32 features"), ("fp16", "cannot load the graph"):
        with pytest.raises(BackendError, match=message):
            open_backend(Bundle(tmp_path / "a.bundle"), "cpu", precision)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_optimised_graph_is_cached_and_checked(bundle, precision, tmp_path, monkeypatch):
    def features():
        return open_backend(bundle, "cpu", precision).embed(bundle.probe_pixels)

    monkeypatch.setenv("EDGEFSL_CACHE", str(tmp_path))
    expected = features()
    [cached] = tmp_path.glob("graphs/*.onnx")
    with monkeypatch.context() as patch:
        patch.setattr(Bundle, "graph", None)
        assert np.array_equal(features(), expected)

    damaged = bytearray(cached.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    cached.write_bytes(damaged)
    assert np.array_equal(features(), expected)
    assert cached.read_bytes() != damaged

    monkeypatch.setenv("EDGEFSL_CACHE", str(cached))  # no folder can be made there
    assert np.array_equal(features(), expected)


def test_unknown_names_and_missing_graphs_are_refused(bundle):
    with pytest.raises(InputError, match="unknown back end 'gpu'"):
        open_backend(bundle, "gpu")
    with pytest.raises(InputError, match="unknown precision 'half'"):
        open_backend(bundle, precision="half")
    with pytest.raises(BundleError, match="no int8 graph"):
        open_backend(bundle, precision="int8")


@no_gpu
@pytest.mark.parametrize("name", ["tensorrt", "cuda"])
def test_a_named_back_end_never_falls_back(bundle, name):
    with pytest.raises(BackendError):
        open_backend(bundle, name)


@no_gpu
def test_auto_says_why_it_passes_over_a_gpu(bundle, monkeypatch, caplog):
    monkeypatch.setattr(backends, "gpu_present", lambda: True)
    assert open_backend(bundle).name == "cpu"
    assert "Passing over the tensorrt back end: " in caplog.text
    assert "Passing over the cuda back end: ONNX Runtime" in caplog.text


@no_gpu
def test_with_no_gpu_auto_and_export_import_no_gpu_library(bundle_path):
    script = (
        "import sys; from edgefsl import Encoder; from edgefsl.backends.selection import prebuild_engine;"
        "Encoder(sys.argv[1]); prebuild_engine(sys.argv[1]);"
        "print({'pycuda', 'tensorrt', 'tensorrt_rtx'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script, bundle_path], capture_output=True, text=True)
    assert result.stdout == "set()\n" and "Passing over" not in result.stderr


@no_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_cuda_provider_that_is_listed_but_does_not_load_is_no_gpu(bundle, monkeypatch, capsys):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(BackendError, match="CUDA provider does not start"):
        open_backend(bundle, "cuda")
    assert capsys.readouterr().out == ""


def test_a_failed_run_is_an_error_and_not_a_move_to_another_provider(bundle, monkeypatch, capsys):
    def fail(*arguments):
        raise onnxruntime.capi._pybind_state.EPFail("CUDA failure 719")

    backend = open_backend(bundle, "cpu")
    monkeypatch.setattr(onnxruntime.capi._pybind_state.InferenceSession, "run", fail)
    with pytest.raises(BackendError, match="failed: CUDA failure 719"):
        backend.embed(bundle.probe_pixels)
    assert capsys.readouterr().out == ""

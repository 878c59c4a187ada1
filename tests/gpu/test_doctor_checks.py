import json

import numpy as np
import pytest

from edgefsl.backends.cuda import solver as cuda
from edgefsl.backends.cuda.solver import source
from edgefsl.bundle import Bundle, check_features
from edgefsl.errors import BackendError
from edgefsl.jetson.doctor import checks
from edgefsl.jetson.doctor.fixes import Finding, with_fix
from edgefsl.jetson.doctor.report import SMALL_NETWORK


@pytest.fixture
def run(tmp_path, monkeypatch, caplog):
    """A check in this process, where the doubles are."""
    monkeypatch.setattr(checks.logging.getLogger("edgefsl"), "handlers", [])
    caplog.set_level("DEBUG", "edgefsl")  # so that the level is put back

    def run(check):
        checks.main(check, str(SMALL_NETWORK), tmp_path / "answer")
        return Finding(check, *json.loads((tmp_path / "answer").read_text()))

    return run


def test_a_sound_back_end_passes(gpu_backend, run):
    finding = run(gpu_backend)
    assert finding.status == "ok" and "fp16" in finding.detail, finding.detail


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize(("check", "words"), [("gpu", "SMs"), ("kernel", "agrees")])
def test_a_sound_gpu_passes(check, words, run):
    finding = run(check)
    assert finding.status == "ok", finding.detail
    assert words in finding.detail


def test_a_fall_back_to_fp32_is_a_warning(run, host):
    fp16 = Bundle(SMALL_NETWORK).graph("fp16")
    host.tensorrt.spoil = lambda name, rows, onnx: rows * np.nan if onnx == fp16 else rows
    finding = run("tensorrt")
    assert finding.status == "warning"
    assert "wrong fp16 features" in finding.detail


def test_tensorrts_warnings_are_shown_and_a_cuda_12_driver_gets_its_fix(run, host, monkeypatch):
    def fail(logger):
        logger.log(host.tensorrt.ILogger.Severity.WARNING, "CUDA initialization failure with error: 35.")
        raise TypeError("pybind11::init(): factory function returned nullptr")

    monkeypatch.setattr(host.tensorrt, "Runtime", fail)
    finding = with_fix(run("tensorrt"), None, required=False)
    assert finding.messages == ["TensorRT: CUDA initialization failure with error: 35."]
    assert finding.status == "failed" and "pip install tensorrt-cu12" in finding.fix


def test_a_wrong_kernel_fails(run, monkeypatch):
    monkeypatch.setattr(cuda, "solve_task", lambda *task: np.full((75, 5), np.nan))
    assert "differ from NumPy's" in run("kernel").detail


@pytest.mark.usefixtures("host")
def test_a_missing_nvcc_gets_its_fix(run, monkeypatch):
    monkeypatch.setattr(source, "compile_cubin", lambda capability: source.find_nvcc())
    monkeypatch.setattr(source.shutil, "which", lambda *arguments, **options: None)
    finding = with_fix(run("kernel"), None, required=False)
    assert finding.status == "absent"
    assert "CUDA toolkit" in finding.fix


def test_the_small_network_shows_rows_that_are_mixed_up():
    features = Bundle(SMALL_NETWORK).probe_features
    for row in range(1, len(features)):
        with pytest.raises(BackendError):
            check_features(features[:1], features[row : row + 1], "fp16", "a back end")


@pytest.mark.toolchain
@pytest.mark.filterwarnings("ignore:.*no-ops in TensorRT-RTX")
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_tensorrt_builds_the_small_network(precision, tmp_path):
    api = pytest.importorskip("tensorrt_rtx")
    from edgefsl.backends.tensorrt.builder import batch_profiles, build_engine
    from edgefsl.backends.tensorrt.library import TensorRT

    graph = Bundle(SMALL_NETWORK).graph(precision)
    assert build_engine(
        TensorRT(api), graph, batch_profiles(16, 8), workspace=2**28, timings_path=tmp_path / "t"
    )

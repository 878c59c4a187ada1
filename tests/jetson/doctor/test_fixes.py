"""Each install fault is staged for a real check, so a reworded error cannot lose its fix unnoticed."""

import pytest

from edgefsl.jetson.board import Board
from edgefsl.jetson.doctor.fixes import REPORT, Finding, reinstall_runtime, with_fix
from edgefsl.jetson.doctor.isolation import run_isolated
from edgefsl.jetson.doctor.report import SMALL_NETWORK

ORIN = Board("Orin", "36.4.3", "15W")
NO_DLA = "raise ImportError('libnvdla_compiler.so: cannot open shared object file')"
NUMPY_1 = """
import sys
print("A module that was compiled using NumPy 1.x cannot be run in", file=sys.stderr)
raise ImportError("numpy.core.multiarray failed to import")
"""
NO_PERMISSION = """
class Error(Exception): ...
def init(): raise Error("cuInit failed: no CUDA-capable device is detected")
"""
CPU_BUILD = "__version__ = '1.23.0'\nget_available_providers = lambda: ['CPUExecutionProvider']"
FALLS_TO_THE_CPU = """
from unittest.mock import Mock
__version__ = "1.23.0"
get_available_providers = lambda: ["CUDAExecutionProvider"]
SessionOptions = Mock
InferenceSession = lambda *arguments, **options: Mock(get_providers=lambda: ["CPUExecutionProvider"])
"""


def diagnose(check, board, *, required=False, model=SMALL_NETWORK):
    return with_fix(run_isolated(check, str(model), 60), board, required=required)


@pytest.mark.parametrize(
    ("check", "module", "source", "on_a_jetson", "elsewhere"),
    [
        ("tensorrt", "tensorrt", NO_DLA, "apt install nvidia-l4t-dla-compiler", "--upgrade 'tensorrt"),
        ("tensorrt", "tensorrt", "__version__ = '8.6.2'", "Flash JetPack 6.2", "--upgrade 'tensorrt"),
        (
            "tensorrt",
            "tensorrt",
            "raise ImportError('libnvinfer.so.10')",
            "pip uninstall -y tensorrt",
            "--upgrade",
        ),
        (
            "gpu",
            "pycuda.driver",
            "raise ImportError('libcurand.so.10')",
            "PATH=/usr/local/cuda/bin",
            "pycuda",
        ),
        ("gpu", "pycuda.driver", NO_PERMISSION, "usermod -aG video,render", "nvidia-smi"),
        ("gpu", "pycuda.driver", NUMPY_1, "numpy>=1.26,<2", "numpy>=1.26,<2"),
        ("cpu", "onnxruntime", NUMPY_1, "numpy>=1.26,<2", "numpy>=1.26,<2"),
        ("camera", "cv2", NUMPY_1, "numpy>=1.26,<2", "numpy>=1.26,<2"),
        ("cuda", "onnxruntime", FALLS_TO_THE_CPU, "jp6/cu126", "[cuda,cudnn]"),
        ("cpu", "onnxruntime", "", "pip uninstall -y onnxruntime", "pip uninstall -y onnxruntime"),
        ("camera", "cv2", "import os; os.kill(os.getpid(), 9)", "Memory ran out", "Memory ran out"),
        ("camera", "cv2", "1 / 0", REPORT, REPORT),
    ],
    ids=lambda value: value.strip()[:24],
)
def test_a_broken_part_gets_its_fix(check, module, source, on_a_jetson, elsewhere, install):
    install.driver(present=True)
    install.module(module, source)
    failure = run_isolated(check, str(SMALL_NETWORK), 60)
    for board, fix in (ORIN, on_a_jetson), (None, elsewhere):
        finding = with_fix(failure, board, required=False)
        assert finding.status == "failed"
        assert fix in finding.fix


def test_a_venv_that_hides_jetpacks_tensorrt(install):
    install.at_start("import sys; sys.modules['tensorrt'] = sys.modules['tensorrt_rtx'] = None")
    finding = diagnose("tensorrt", ORIN, required=True)
    assert finding.status == "failed"
    assert "venv --system-site-packages" in finding.fix
    assert diagnose("tensorrt", None).status == "absent"


@pytest.mark.parametrize(
    ("base", "prefix", "target"),
    [
        ("/usr", "/home/a b/venv", "'/home/a b/venv'"),
        ("/usr", "/usr", ".venv"),
        ("/opt/conda", "/venv", ".venv"),
    ],
)
def test_only_a_venv_of_jetpacks_python_is_mended_in_place(base, prefix, target, monkeypatch):
    monkeypatch.setattr("sys.base_prefix", base)
    monkeypatch.setattr("sys.prefix", prefix)
    finding = with_fix(Finding("tensorrt", "failed", "TensorRT is not installed"), ORIN, required=True)
    assert f"--system-site-packages {target} " in finding.fix


def test_a_container_without_the_nvidia_runtime(install):
    install.driver(present=False)
    assert "--runtime nvidia" in diagnose("gpu", Board("Jetson", None, None)).fix


def test_the_cpu_build_of_onnx_runtime(install):
    install.module("onnxruntime", CPU_BUILD)
    finding = diagnose("cuda", ORIN)
    assert (finding.status, finding.fix) == ("absent", reinstall_runtime(ORIN))


def test_jetpack_7_is_not_sent_to_jetpack_6s_index():
    assert "jp6" not in reinstall_runtime(Board("Thor", "38.2.0", None))


def test_a_truncated_bundle(tmp_path):
    (path := tmp_path / "cut.bundle").write_bytes(SMALL_NETWORK.read_bytes()[:5000])
    finding = diagnose("model", ORIN, model=path)
    assert (finding.status, finding.fix) == ("failed", "Copy or export the bundle again.")

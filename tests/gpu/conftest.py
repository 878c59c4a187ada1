"""`host` installs the doubles. `device` runs a test twice: on them, and on a real GPU where there is one."""

import shutil
from importlib.util import find_spec

import onnxruntime
import pytest
from doubles import require
from doubles.driver import compile_for_host
from doubles.install import installed


@pytest.fixture(scope="session")
def kernel_library(tmp_path_factory):
    require(shutil.which("g++"), "g++")
    return compile_for_host(tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def host(kernel_library, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEFSL_CACHE", str(tmp_path / "cache"))
    with installed(kernel_library, monkeypatch) as driver:
        yield driver


@pytest.fixture(params=["doubles", pytest.param("real", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "doubles":
        request.getfixturevalue("host")


@pytest.fixture(
    params=["doubles", *(pytest.param(name, marks=pytest.mark.gpu) for name in ("tensorrt", "cuda"))]
)
def gpu_backend(request):
    """A back end's name: TensorRT on the doubles, then each real one that is installed."""
    if request.param == "doubles":
        request.getfixturevalue("host")
        return "tensorrt"
    if request.param == "tensorrt" and not find_spec("tensorrt"):
        pytest.skip("needs TensorRT")
    if request.param == "cuda" and "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    return request.param

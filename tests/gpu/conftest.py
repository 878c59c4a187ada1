"""`device` and `gpu_backend` run a test on a GPU or on the stand-ins. `host` needs the stand-ins."""

import gc
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "device" in item.fixturenames:
            item.add_marker(pytest.mark.gpu)


@pytest.fixture
def device(tmp_path, monkeypatch):
    """The stand-ins' `Host`, or None on a real GPU."""
    from doubles.host import counter, driver
    from doubles.install import Host

    if not driver():
        yield None
        return
    monkeypatch.setenv("EDGEFSL_CACHE", str(tmp_path / "cache"))
    host = Host(monkeypatch)
    gc.collect()
    yield host
    assert not counter("live pushes").value, "a context was left pushed"


@pytest.fixture
def host(device):
    return device or pytest.skip("looks inside the stand-in driver")


@pytest.fixture(params=["tensorrt", "cuda"])
def gpu_backend(request, device):
    """The name of each GPU back end that is installed."""
    from onnxruntime import get_available_providers

    if request.param == "tensorrt" and not (device or find_spec("tensorrt")):
        pytest.skip("needs TensorRT")
    if request.param == "cuda" and "CUDAExecutionProvider" not in get_available_providers():
        pytest.skip("needs onnxruntime-gpu")
    return request.param


@pytest.fixture
def run_python():
    """Run a script in a process of its own, which can import the doubles."""

    def run(script, *arguments, **settings):
        paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | settings | {"PYTHONPATH": os.pathsep.join(paths)}
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)

    return run

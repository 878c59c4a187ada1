"""Real engines from the real exported graphs, by TensorRT-RTX, which builds with no GPU."""

import os
import signal
import sys
import threading
from importlib.util import find_spec

import pytest
from doubles import require

from edgefsl.backends.cuda.cache import load_or_make, read_checksummed
from edgefsl.backends.tensorrt import library
from edgefsl.backends.tensorrt.builder import abandon_builds, batch_profiles, build_engine
from edgefsl.bundle import Bundle
from edgefsl.errors import BackendError

pytestmark = pytest.mark.filterwarnings("ignore:.*no-ops in TensorRT-RTX")


@pytest.fixture(scope="module")
def trt():
    require(find_spec("tensorrt_rtx"), "tensorrt-rtx-cu13")
    return library.TensorRT(__import__("tensorrt_rtx"))


@pytest.fixture
def build(trt, tmp_path):
    def run(onnx):
        return build_engine(
            trt, onnx, batch_profiles(224, 25), workspace=2**29, timings_path=tmp_path / "timings"
        )

    return run


@pytest.mark.toolchain
def test_both_precisions_build_and_keep_their_timings(build, bundle_path, tmp_path):
    single, half = (build(Bundle(bundle_path).graph(precision)) for precision in ("fp32", "fp16"))
    assert 1e6 < len(half) < len(single)
    assert read_checksummed(tmp_path / "timings")


@pytest.mark.toolchain
def test_a_graph_that_does_not_parse_is_one_line_with_the_parsers_cause(build, bundle_path):
    with pytest.raises(BackendError, match=r"^TensorRT.* cannot read the ONNX graph: .+$"):
        build(b"not ONNX")
    with pytest.raises(BackendError, match=r"^TensorRT.* cannot read the ONNX graph: .*In node .*Felu.*$"):
        build(Bundle(bundle_path).graph("fp32").replace(b"Relu", b"Felu"))


@pytest.mark.toolchain
def test_ctrl_c_ends_a_build(trt, build, bundle_path, monkeypatch):
    pressed = threading.Lock()

    def press_once_building(*message):
        if threading.current_thread() is not threading.main_thread() and pressed.acquire(blocking=False):
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(library.log, "log", press_once_building)
    with pytest.raises(KeyboardInterrupt):
        build(Bundle(bundle_path).graph("fp16"))


@pytest.mark.toolchain
def test_an_abandoned_build_fails_and_is_not_remembered(build, bundle_path, tmp_path, monkeypatch):
    monkeypatch.setattr(library.log, "log", lambda *message: abandon_builds())
    with pytest.raises(BackendError, match="the build was abandoned"):
        load_or_make(tmp_path / "a.engine", lambda: build(Bundle(bundle_path).graph("fp16")), bytes)
    assert [left for left in tmp_path.iterdir() if left.suffix != ".lock"] == []


EXIT_WHILE_BUILDING = """
import sys, threading
from pathlib import Path
import tensorrt_rtx
from edgefsl.backends.tensorrt import library
from edgefsl.backends.tensorrt.builder import batch_profiles, build_engine
from edgefsl.bundle import Bundle

def build():
    try:
        build_engine(trt, onnx, batch_profiles(224, 25), workspace=2**29, timings_path=Path(sys.argv[2]))
    except library.BackendError:
        pass

building = threading.Event()
library.log.log = lambda *message: threading.current_thread().name == "edgefsl-gpu" and building.set()
trt, onnx = library.TensorRT(tensorrt_rtx), Bundle(sys.argv[1]).graph("fp16")
threading.Thread(target=build, daemon=True).start()
assert building.wait(300)
"""


@pytest.mark.toolchain
def test_the_process_exits_cleanly_while_another_thread_builds(trt, run_python, bundle_path, tmp_path):
    result = run_python(EXIT_WHILE_BUILDING, bundle_path, tmp_path / "timings")
    assert result.returncode == 0 and "Error" not in result.stderr, result.stderr
    assert not (tmp_path / "timings").exists()  # which a finished build writes


@pytest.mark.parametrize(
    ("module", "message"),
    [
        ("__version__ = '8.6.2'", "TensorRT 8.6.2 is too old: .* JetPack 6.1"),
        ("raise ImportError('libnvdla_compiler.so: cannot open')", "does not load .libnvdla_compiler.so"),
    ],
)
def test_an_unfit_tensorrt_is_refused_by_name(tmp_path, monkeypatch, module, message):
    (tmp_path / "tensorrt.py").write_text(module)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "tensorrt", None)  # so that what was there comes back afterwards
    del sys.modules["tensorrt"]
    with pytest.raises(BackendError, match=message):
        library.load_tensorrt.__wrapped__()

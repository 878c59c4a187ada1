import os

import pytest

from edgefsl.jetson.doctor.isolation import run_isolated
from edgefsl.jetson.doctor.report import SMALL_NETWORK

OPENCV = "__version__ = '4.8.0'\ngetBuildInformation = lambda: 'GStreamer:   YES (1.20.3)'\n"
NO_CORE_FILE = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"


def camera(timeout=60):
    return run_isolated("camera", "", timeout)


@pytest.mark.parametrize(
    ("source", "detail"),
    [
        ("import ctypes; ctypes.string_at(0)", "died of signal 11"),
        ("import os; os._exit(3)", "ended with status 3"),
        ("import os; os._exit(0)", "gave no answer"),
        (f"{OPENCV}import atexit, os; atexit.register(os.abort)", "at exit, it died of signal 6"),
        ("raise SystemError('two\\nlines')", "SystemError: two lines"),
    ],
)
def test_an_abnormal_end_is_a_finding(source, detail, install):
    install.at_start(NO_CORE_FILE)
    install.module("cv2", source)
    finding = camera()
    assert finding.status == "failed"
    assert detail in finding.detail


def test_a_hang_is_ended(install, tmp_path):
    install.at_start(f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))")
    install.at_start("time.sleep(600)")
    assert "still running after 2 s" in camera(timeout=2).detail
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_what_a_library_prints_goes_to_the_log(install, capfd):
    install.module("cv2", f"{OPENCV}import os; os.write(1, b'x' * 10**6); os.write(2, b'\\xff the end')")
    finding = camera()
    assert (finding.status, finding.detail) == ("ok", "OpenCV 4.8.0 with GStreamer")
    assert finding.log.endswith("the end") and len(finding.log) < 10**4
    assert capfd.readouterr() == ("", "")


def test_files_in_the_working_folder_are_not_imported(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").write_text("raise SystemExit(7)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [folder for folder in os.sys.path if folder])
    assert run_isolated("cpu", str(SMALL_NETWORK), 60).status == "ok"

import pytest

from edgefsl.jetson.doctor import report as reporting
from edgefsl.jetson.doctor.fixes import Finding
from edgefsl.jetson.doctor.report import run_checks


def statuses(report):
    return {finding.check: finding.status for finding in report.findings}


@pytest.fixture
def answers(monkeypatch):
    """What each check says on a Jetson set up by the guide, which has no ONNX Runtime."""
    no_runtime = "failed", "ONNX Runtime does not load (No module named 'onnxruntime')"
    answers = {"cpu": no_runtime, "cuda": no_runtime}
    monkeypatch.setattr(
        reporting,
        "run_isolated",
        lambda check, *_, **__: Finding(check, *answers.get(check, ("ok", "sound"))),
    )
    monkeypatch.setattr(reporting, "installed_versions", dict)
    return answers


def test_a_jetson_needs_no_onnx_runtime(jetson, answers):
    report = run_checks()
    assert report.healthy
    assert {check for check, status in statuses(report).items() if status != "ok"} == {"cpu", "cuda"}
    assert (report.system["jetpack"], report.system["power_mode"]) == ("6.2", "MAXN_SUPER")


def test_a_jetson_on_its_cpu_is_not_healthy(jetson, answers):
    answers.update(cpu=("ok", "sound"), tensorrt=("failed", "TensorRT is not installed"))
    assert not run_checks().healthy


def test_an_old_jetpack_is_refused(jetson, answers):
    jetson.set_release("36.3.0")
    answers["cpu"] = "ok", "sound"
    report = run_checks()
    assert not report.healthy
    assert "needs JetPack 6.1" in report.findings[0].detail
    assert "tensorrt" not in statuses(report)


def test_pips_opencv_on_a_jetson_is_a_warning(jetson, answers):
    answers["camera"] = "ok", "OpenCV 4.11.0 without GStreamer"
    camera = run_checks().findings[-1]
    assert camera.status == "warning"
    assert "pip uninstall -y opencv-python" in camera.fix


def test_two_onnx_runtimes_are_a_warning(jetson, answers, monkeypatch):
    monkeypatch.setattr(reporting, "installed_versions", lambda: {"onnxruntime": "1", "onnxruntime-gpu": "1"})
    assert statuses(run_checks())["packages"] == "warning"


def test_a_cache_that_cannot_be_written_is_a_warning(jetson, answers, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EDGEFSL_CACHE", str(tmp_path / "file" / "cache"))
    report = run_checks()
    assert (statuses(report)["cache"], report.healthy) == ("warning", True)


def test_with_no_back_end_the_fix_names_the_extra(laptop, install):
    install.without("onnxruntime")
    install.without("cv2")
    report = run_checks()
    assert not report.healthy
    assert (statuses(report)["back ends"], statuses(report)["camera"]) == ("failed", "absent")
    assert any("'.[cpu]'" in (finding.fix or "") for finding in report.findings)


def test_it_works_before_any_bundle_and_leaves_nothing(laptop, install, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEFSL_CACHE", str(tmp_path / "cache"))
    install.at_start("import os, sys; sys.modules['torch'] = None")
    install.at_start("sys.addaudithook(lambda event, _: event == 'socket.__new__' and os._exit(9))")
    install.without("cv2")
    report = run_checks()
    assert (report.healthy, statuses(report)["cpu"], statuses(report)["model"]) == (True, "ok", "absent")
    assert not (tmp_path / "cache").exists()

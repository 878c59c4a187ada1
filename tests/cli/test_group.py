import json
import os

import pytest

# C's printf, as nvarguscamerasrc uses it: buffered until the exit.
NOISY_LIBRARY = """
import ctypes, os, sys

class Noisy:
    def find_spec(self, name, *rest):
        if name == "onnxruntime":
            os.write(1, b"GST_ARGUS: at once\\n")
            ctypes.CDLL(None).printf(b"GST_ARGUS: at exit\\n")

sys.meta_path.insert(0, Noisy())
"""


@pytest.mark.parametrize("output", [[], ["--output", "/dev/stdout"]])
def test_what_a_native_library_prints_stays_off_the_results(run_cli, saved, queries, tmp_path, output):
    (tmp_path / "sitecustomize.py").write_text(NOISY_LIBRARY)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.getenv("PYTHONPATH", "")])}
    task = "--support", saved, "--query", queries[0], "--format", "json"
    result = run_cli("classify", *task, *output, env=environment)
    assert json.loads(result.stdout)[0]["status"] == "ok"
    assert "at once" in result.stderr and "at exit" in result.stderr


def test_verbose_shows_what_each_check_printed(run_cli, tmp_path):
    (tmp_path / "numpy.py").write_text("print('a library speaks'); raise ImportError")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.getenv("PYTHONPATH", "")])}
    assert "a library speaks" in run_cli("doctor", "--verbose", status=1, env=environment).stdout
    assert "a library speaks" not in run_cli("doctor", status=1, env=environment).stdout


@pytest.mark.parametrize(
    "line",
    [
        "enroll --output a.fsl --add part --source rtsp://admin:my SECRET@127.0.0.1/a",
        "classify --support . --query rtsp://admin:SECRET@127.0.0.1/a",
        "watch --support rtsp://admin:SECRET@127.0.0.1/a --source 0",
    ],
)
def test_a_url_in_a_paths_place_is_refused_without_its_password(run_cli, tmp_path, line):
    result = run_cli(*line.split(), status=2, cwd=tmp_path)
    assert "--source" in result.stderr and "SECRET" not in result.stderr

import json
import os
import shutil

import pytest

from edgefsl.backends.cuda.device import gpu_present
from edgefsl.bundle import SUFFIX

QUICK = ("--runs", 2, "--warmup", 0, "--backend", "cpu")


def test_json_holds_the_split_and_the_machine(run_cli, bundle_path, tmp_path):
    output = tmp_path / "bench.json"
    assert (
        run_cli("bench", "--model", bundle_path, *QUICK, "--format", "json", "--output", output).stdout == ""
    )
    report = json.loads(output.read_text())
    (result,) = report["results"]
    stages = [result[f"{stage}_ms"] for stage in ("features", "prototype_estimation", "adaptation")]
    assert min(stages) >= 0 and sum(stages) == pytest.approx(result["mean_ms"])
    assert 0 < result["p50_ms"] <= result["p95_ms"]
    assert result["images_per_second"] == pytest.approx(100_000 / result["mean_ms"])
    assert (result["backend"], result["precision"], result["iterations"]) == ("cpu", "fp32", 10)
    assert report["protocol"] == {"ways": 5, "shots": 5, "queries": 15, "runs": 2, "warmup": 0}
    assert (
        "cores of" in report["hardware"] and "numpy" in report["versions"] and report["peak_memory_mb"] > 30
    )


def test_the_papers_comparison_as_a_table_and_a_chart(run_cli, bundle_path, tmp_path):
    pytest.importorskip("matplotlib")
    (tmp_path / "bundles").mkdir()
    for name in "spta-resnet18", "spta-mobilenet":  # a small network stands in for both
        shutil.copy(bundle_path, tmp_path / "bundles" / f"{name}{SUFFIX}")
    environment = {**os.environ, "EDGEFSL_CACHE": str(tmp_path)}
    table = run_cli("bench", "--compare", *QUICK, "--plot", tmp_path / "chart.svg", env=environment).stdout
    for text in (
        "uniform prior, 150 iterations",
        "uniform prior, 10 iterations",
        "p95",
        "speed-up",
        "peak memory",
    ):
        assert text in table
    assert "prototype estimation" in (tmp_path / "chart.svg").read_text()


@pytest.mark.parametrize("arguments", [("--runs", 0), ("--warmup", -1), ("--compare", "--iterations", 5)])
def test_wrong_usage_is_refused(run_cli, arguments):
    assert arguments[0] in run_cli("bench", *arguments, status=2).stderr


@pytest.mark.skipif(gpu_present(), reason="needs a machine with no GPU")
def test_build_without_a_gpu_says_what_is_missing(run_cli, bundle_path):
    assert "no NVIDIA driver" in run_cli("build", "--model", bundle_path, status=1).stderr

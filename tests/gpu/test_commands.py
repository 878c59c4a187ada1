"""The commands, and the classifier, on a GPU back end."""

import json
import threading
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from edgefsl import Classifier
from edgefsl.backends.cuda.solver import load_kernels
from edgefsl.backends.selection import open_backend
from edgefsl.backends.tensorrt import runtime
from edgefsl.bench import latency
from edgefsl.bench import tasks as latency_tasks
from edgefsl.cli import bench, build, evaluate
from edgefsl.errors import BackendError
from edgefsl.solvers import SolverOptions


def invoke(command, *arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def small_task(monkeypatch):
    """Threads in place of a GPU take seconds over 100 images. Thirty still need two batches."""
    monkeypatch.setattr(latency_tasks, "QUERIES", 5)
    monkeypatch.setattr(latency_tasks, "IMAGES", 30)
    monkeypatch.setattr(latency, "SPLIT_RUNS", 1)


def test_features_that_stay_on_the_gpu_give_the_cpus_answers(gpu_backend, encoder, small_task):
    manifest, options = encoder.bundle.manifest, SolverOptions(prior="uniform")
    pixels = encoder.bundle.probe_pixels[
        np.r_[latency_tasks.TARGETS, 4:-1:-1] % len(encoder.bundle.probe_pixels)
    ]
    resident = latency_tasks.prepare_task(
        open_backend(encoder.bundle, gpu_backend, "fp32"), manifest, pixels, options
    )
    assert isinstance(resident, latency_tasks.ResidentTask)
    expected = latency_tasks.prepare_task(encoder.backend, manifest, pixels, options).run().probabilities
    np.testing.assert_allclose(resident.run().probabilities, expected, atol=0.01)


def test_a_classifier_gives_the_cpus_answers(gpu_backend, encoder, examples):
    with Classifier.from_folder(examples / "support", encoder.bundle.path, backend=gpu_backend) as classifier:
        answers = classifier.predict(examples / "query")
    expected = Classifier.from_folder(examples / "support", encoder).predict(examples / "query")
    for answer, reference in zip(answers, expected, strict=True):
        assert answer.probabilities == pytest.approx(reference.probabilities, abs=0.05)


def test_a_small_classify_never_loads_the_kernel(host, bundle_path, examples):
    Classifier.from_folder(examples / "support", bundle_path, backend="tensorrt").predict(examples / "query")
    assert host.calls["graph"] and not host.calls["load"]


def test_evaluate_solves_its_episodes_in_one_batch_on_the_kernel(host, bundle_path, examples):
    load_kernels()
    arguments = ["--ways", "3", "--queries", "3", "--episodes", "2", "--precision", "fp32", "--backend"]
    arguments = "--model", bundle_path, "--data", examples / "support", *arguments
    assert (
        invoke(evaluate.command, *arguments, "tensorrt").stdout
        == invoke(evaluate.command, *arguments, "cpu").stdout
    )
    assert host.calls["launch"] == 2


def test_bench_names_the_gpu_and_the_kernel(gpu_backend, bundle_path, small_task):
    arguments = f"--runs 1 --warmup 0 --backend {gpu_backend} --precision fp32 --iterations 1 --format json"
    report = json.loads(invoke(bench.command, "--model", bundle_path, *arguments.split()).stdout)
    (result,) = report["results"]
    assert "SMs" in report["hardware"] and "cuda driver" in report["versions"]
    assert result["backend"] == gpu_backend and "stay on the GPU" in result["solved_by"]
    assert 0 < result["features_ms"] < result["mean_ms"] and result["gpu_buffers_mb"] > 3


@pytest.mark.parametrize("gpu_backend", ["tensorrt"], indirect=True)
def test_build_prints_the_engine_and_compiles_the_kernel(gpu_backend, bundle_path):
    engine = Path(invoke(build.command, "--model", bundle_path).stdout.strip())
    assert engine.is_file() and list((engine.parents[1] / "kernels").glob("*.cubin"))


def test_build_fails_if_it_cannot_keep_the_engine(host, bundle_path, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(BackendError, match="could not be saved"):
        invoke(build.command, "--model", bundle_path, "--precision", "fp32")


@pytest.fixture
def cookies(examples):
    return examples / "cookies"


@pytest.mark.parametrize("layout", [{}, {"grid": (2, 1)}], ids=["whole", "grid"])
def test_build_leaves_nothing_for_a_saved_inspection_to_build(host, encoder, cookies, tmp_path, layout):
    on_cpu = Classifier.from_folder(cookies / "support", encoder, normal="good", resolution=128, **layout)
    on_cpu.save(tmp_path / "cookies.fsl")
    invoke(
        build.command,
        "--support",
        tmp_path / "cookies.fsl",
        "--model",
        encoder.bundle.path,
        "--precision=fp32",
    )
    assert host.tensorrt.builds == 2  # the pooled graph, and the patch graph at one size

    with Classifier.load(
        tmp_path / "cookies.fsl", encoder.bundle.path, backend="tensorrt", precision="fp32"
    ) as on_gpu:
        answers = on_gpu.predict(cookies / "query")
    assert host.tensorrt.builds == 2
    expected = [answer.anomaly for answer in on_cpu.predict(cookies / "query")]
    assert [answer.anomaly for answer in answers] == pytest.approx(expected, rel=0.05)


def test_every_engine_is_built_on_the_thread_that_ctrl_c_reaches(host, bundle_path, cookies, monkeypatch):
    def build_engine(*arguments, **options):
        threads.append(threading.current_thread())
        return host.tensorrt.build_engine(*arguments, **options)

    threads = []
    monkeypatch.setattr(runtime, "build_engine", build_engine)
    classifier = Classifier.from_folder(
        cookies / "support", bundle_path, backend="tensorrt", normal="good", resolution=128
    )
    classifier.predict(cookies / "query")
    assert threads == [threading.main_thread()] * 2


def test_build_leaves_nothing_for_a_saved_finder_to_build(host, encoder, tmp_path):
    def belt(seed):
        return np.random.default_rng(seed).normal((30, 70, 50), 2, (480, 640, 3)).astype(np.uint8)

    def with_part(seed):
        pixels = belt(seed)
        pixels[100:260, 100 + 20 * seed :][:, :160] = (200, 40, 40)
        return pixels

    on_cpu = Classifier(encoder, idle="empty", expect=1)
    on_cpu.add("empty", [belt(seed) for seed in range(5)])
    on_cpu.add("part", [with_part(seed) for seed in range(5)])
    on_cpu.save(tmp_path / "belt.fsl")
    invoke(build.command, "--support", tmp_path / "belt.fsl", "--model", encoder.bundle.path)
    builds = host.tensorrt.builds

    with Classifier.load(tmp_path / "belt.fsl", encoder.bundle.path, backend="tensorrt") as on_gpu:
        counts = [answer.count for answer in on_gpu.predict([with_part(6), belt(7)])]
    assert counts == [1, 0] and host.tensorrt.builds == builds > 1

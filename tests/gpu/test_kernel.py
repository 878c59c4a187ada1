"""The kernel's own source against its NumPy twin."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from doubles import require
from doubles.build import build_driver

from edgefsl._util.choices import PRIORS
from edgefsl.backends.cuda import solver as cuda
from edgefsl.backends.cuda.solver import launcher, source
from edgefsl.backends.cuda.solver.source import compile_cubin
from edgefsl.errors import BackendError
from edgefsl.solvers import SolverOptions, solve_task

PAPER = SolverOptions(prior="uniform")


def make_task(shots, queries, dimension, seed=0):
    """Overlapping classes, with the examples in no particular order."""
    random = np.random.default_rng(seed)
    targets = random.permutation(np.repeat(np.arange(len(shots)), shots))
    classes = np.r_[targets, random.integers(len(shots), size=queries)]
    features = 1 + 0.5 * random.normal(size=(len(shots), dimension))[classes]
    features += random.normal(size=features.shape)
    features = (features / np.linalg.norm(features, axis=1, keepdims=True)).astype(np.float32)
    return features[: len(targets)], targets, features[len(targets) :]


def assert_twins_agree(task, options):
    support, targets, queries = task
    assert cuda.takes(len(support), len(queries), targets.max() + 1, options, tasks=100)
    answer = cuda.solve_task(*task, options)
    np.testing.assert_allclose(answer, solve_task(*task, options), rtol=5e-3, atol=1e-7, equal_nan=False)
    return answer


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(
    ("shots", "queries", "dimension", "iterations"),
    [
        pytest.param([5] * 5, 75, 96, 10, id="the paper's task"),
        pytest.param([1, 7, 2], 11, 33, 10, id="unequal shots"),
        pytest.param([1, 1], 1, 5, 10, id="the smallest"),
        pytest.param([2] * 11, 10, 64, 3, id="more classes than warps"),
        pytest.param([2, 3], 12, 40, 0, id="no iterations"),
    ],
)
def test_kernel_matches_numpy(device, shots, queries, dimension, iterations, prior):
    assert_twins_agree(
        make_task(shots, queries, dimension), SolverOptions(prior=prior, iterations=iterations)
    )


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(
    ("shots", "queries", "iterations"), [([5] * 5, 75, 150), ([1] * 20, 300, 10), ([200, 56], 256, 10)]
)
def test_kernel_matches_numpy_on_large_tasks(device, shots, queries, iterations, prior):
    assert_twins_agree(make_task(shots, queries, 1280), SolverOptions(prior=prior, iterations=iterations))


@pytest.mark.parametrize("prior", PRIORS)
def test_tolerance_stops_at_the_same_iteration(device, prior):
    task = make_task([2, 2], 22, 32)
    stopped = assert_twins_agree(task, SolverOptions(prior=prior, iterations=1000, tolerance=0.02))
    assert np.abs(stopped - solve_task(*task, SolverOptions(prior=prior, iterations=1000))).max() > 0.003


def test_near_duplicates_count_as_one(device):
    support, targets, queries = make_task([2, 1, 3], 24, 48)
    queries[:8] += 6 * queries[8]
    queries[9:12] = support[0]
    assert_twins_agree(
        (support, targets, queries / np.linalg.norm(queries, axis=1)[:, None]), SolverOptions()
    )


def test_a_class_that_wins_no_point_keeps_its_mean(device):
    def unit(*degrees):
        return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1).astype(np.float32)

    task = unit(0, 80, 5, 75), np.array([0, 0, 1, 2]), unit(1, 3, 77, 79)
    assert_twins_agree(task, SolverOptions(prior="uniform", iterations=0))


@pytest.mark.parametrize("prior", PRIORS)
def test_episodes_are_drawn_by_index_over_several_launches(device, monkeypatch, prior):
    monkeypatch.setattr(launcher.Shape, "tasks_per_launch", 2)
    support, _, queries = make_task([10, 10], 10, 48)
    features, targets = np.concatenate([support, queries]), np.array([1, 0, 1])
    indices = np.random.default_rng(0).random((3, 30)).argsort()[:, :9]
    options = SolverOptions(prior=prior, iterations=2)
    episodes = cuda.upload(features)
    answers = episodes.solve(indices, targets, options)
    with pytest.raises(IndexError):
        episodes.solve(indices + 30, targets, options)
    expected = [solve_task(features[row[:3]], targets, features[row[3:]], options) for row in indices]
    np.testing.assert_allclose(answers, expected, rtol=5e-3, atol=1e-7)


def test_a_second_task_allocates_nothing_and_waits_once(host):
    task = make_task([1, 1], 2, 8)
    cuda.solve_task(*task, PAPER)
    host.forget_calls()
    cuda.solve_task(*task, PAPER)
    assert host.calls == {"upload": 1, "launch": 2, "synchronize": 1}


def test_what_does_not_fit_a_block_is_left_to_numpy(host):
    cuda.load_kernels()
    assert cuda.takes(100, 300, 20, PAPER)
    assert not cuda.takes(25, 1000, 5, PAPER)
    assert not cuda.takes(242, 242, 242, PAPER)
    assert not cuda.takes(25, 75, 5, SolverOptions(solver="tim-gd"))
    task = make_task([2, 2], 600, 16)
    np.testing.assert_array_equal(solve_task(*task, PAPER, kernel=cuda), solve_task(*task, PAPER))
    assert not host.calls["launch"]


def test_the_kernel_is_loaded_only_for_enough_work(host):
    assert not cuda.takes(25, 75, 5, PAPER) and not host.calls["load"]
    assert cuda.takes(25, 75, 5, PAPER, tasks=20)
    assert cuda.takes(25, 75, 5, PAPER)


def test_without_nvcc_numpy_solves_and_says_so_once(host, monkeypatch, caplog):
    monkeypatch.setattr(source, "compile_cubin", compile_cubin)
    monkeypatch.setattr(shutil, "which", lambda name, path: None)
    for _ in range(2):
        assert not cuda.takes(4, 4, 2, PAPER, tasks=100)
    assert caplog.text.count("Solving with NumPy, not on the GPU: nvcc is not installed") == 1


@pytest.mark.toolchain
def test_a_kernel_compiled_ahead_for_orin_loads_without_nvcc(tmp_path, monkeypatch):
    try:
        source.find_nvcc()
    except BackendError:
        require(False, "nvcc")
    with pytest.raises(BackendError, match=r"nvcc failed: .*sm_51"):
        source.compile_cubin(51)
    monkeypatch.setattr(source, "FOLDER", Path(shutil.copytree(source.FOLDER, tmp_path / "package")))
    assert source.install_cubin(87).parent == tmp_path / "package"
    monkeypatch.setattr(shutil, "which", lambda name, path: None)
    cubin = source.load_cubin(87, bytes)
    assert cubin.startswith(b"\x7fELF") and b"sm_87" in cubin
    assert b"gram_matrices\0" in cubin and b"solve_tasks\0" in cubin


UNDER_SANITIZER = """
import sys
import numpy as np
from edgefsl.solvers import SolverOptions
from edgefsl.backends.cuda import solver as cuda

features = np.random.default_rng(0).random((37, 35), np.float32)
features /= np.linalg.norm(features, axis=1, keepdims=True)
episodes = cuda.upload(features)
for prior in sys.argv[1:]:
    options = SolverOptions(prior=prior, iterations=2)
    assert np.isfinite(episodes.solve(np.arange(37)[None], np.arange(7) % 3, options)).all()
"""


@pytest.mark.parametrize(("sanitizer", "library"), [("thread", "libtsan.so"), ("address", "libasan.so")])
def test_sanitizers_find_no_missing_barrier_or_overrun(host, run_python, tmp_path, sanitizer, library):
    runtime = subprocess.check_output(["g++", f"-print-file-name={library}"], text=True).strip()
    require(Path(runtime).is_file(), library)
    build_driver(tmp_path, "-g", f"-fsanitize={sanitizer}")
    cuda.load_kernels()  # into the cache, or nvcc would run under the sanitizer too
    settings = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "OPENBLAS_NUM_THREADS": "1"}
    result = run_python(UNDER_SANITIZER, *PRIORS, LD_LIBRARY_PATH=str(tmp_path), **settings)
    assert result.returncode == 0, result.stderr

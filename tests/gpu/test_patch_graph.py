"""The patch graph on a GPU back end: when it is built, what checks it, and what a frame costs."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from edgefsl.backends import patch_graph, patch_probe
from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.backends.selection import open_backend
from edgefsl.backends.tensorrt import runtime
from edgefsl.bundle import Bundle, check_patch_outputs
from edgefsl.errors import BackendError

SMALL, LARGE = (64, 96), (192, 128)


@pytest.fixture(scope="module")
def bundle(bundle_path):
    return Bundle(bundle_path)


@pytest.fixture(scope="module")
def bank(bundle):
    """The probe's, read-only as a classifier's is."""
    inputs = {name: array for name, array in bundle.patch_probe()[0].items() if name != "pixels"}
    for array in inputs.values():
        array.flags.writeable = False
    return inputs


def open_graph(bundle, name="tensorrt", precision="fp32"):
    return PatchEncoder(bundle, open_backend(bundle, name, precision, batch_size=1))


def frame(size):
    return np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_each_run_matches_pytorch_after_a_larger_frame(gpu_backend, bundle, bank, precision, caplog):
    graph, (inputs, expected) = open_graph(bundle, gpu_backend, precision), bundle.patch_probe()
    [pixels] = inputs["pixels"]
    for _ in range(2):
        graph.run(255 - pixels, bank, "distances")
        check_patch_outputs(graph.run(pixels, bank, *expected), expected, precision, gpu_backend)
        wider = graph.run(np.tile(pixels, (1, 2, 1)), bank, "distances")
        assert wider["distances"].size == 2 * expected["distances"].size
    assert "without a CUDA graph" not in caplog.text


def test_a_frame_sends_no_bank_and_fetches_no_patch_map(host, gpu_backend, bundle, bank):
    graph = open_graph(bundle, gpu_backend)
    graph.activate(SMALL, bank)
    graph.run(frame(SMALL), bank, "distances")
    host.forget_calls()
    graph.run(frame(SMALL), bank, "distances")
    assert host.calls.keys() == {"upload", "graph", "download", "synchronize"}
    assert host.calls["upload"] == host.calls["graph"] == host.calls["download"] == 1


def test_an_earlier_releases_graph_still_runs(gpu_backend, caplog):
    bundle = Bundle(Path(__file__).parents[1] / "format-2.bundle.zip")
    graph, (inputs, expected) = open_graph(bundle, gpu_backend), bundle.patch_probe()
    [pixels] = inputs.pop("pixels")
    check_patch_outputs(graph.run(pixels, inputs, *expected), expected, "fp32", gpu_backend)
    assert ("without a CUDA graph" in caplog.text) == (gpu_backend == "cuda")


def test_the_provider_leaks_nothing_without_a_recording(host, bundle, bank, caplog):
    """Each run takes 4 kB of pinned memory from an arena, which would have to grow after some 250 runs."""
    host.refuse("capture")
    graph = open_graph(bundle, "cuda")
    graph.run(pixels := frame(SMALL), bank, "distances")
    before = host.live
    for _ in range(600):
        graph.run(pixels, bank, "distances")
    assert host.live == before and "without a CUDA graph" in caplog.text


@pytest.mark.parametrize("activated", [True, False])
def test_cameras_go_on_while_an_engine_is_built(host, bundle, bank, monkeypatch, activated):
    backend = open_backend(bundle, "tensorrt", "fp32")
    graph, started, finish = PatchEncoder(bundle, backend), threading.Event(), threading.Event()
    graph.activate(SMALL, bank)

    def build(*arguments, **options):
        started.set()
        finish.wait()
        return host.tensorrt.build_engine(*arguments, **options)

    monkeypatch.setattr(runtime, "build_engine", build)
    first_use = (graph.activate, LARGE, bank) if activated else (graph.run, frame(LARGE), bank, "distances")
    with ThreadPoolExecutor(3) as pool:
        try:
            waiting = [pool.submit(*first_use) for _ in range(2)]
            assert started.wait(120)
            pool.submit(graph.run, frame(SMALL), bank, "distances").result(120)
            pool.submit(backend.embed, bundle.probe_pixels[:3]).result(120)
        finally:
            finish.set()
    assert [one.exception() for one in waiting] == [None, None]
    graph.run(frame(LARGE), bank, "distances")
    assert host.tensorrt.builds == 3  # the pooled graph, and one for each size


@pytest.mark.parametrize("output", ["patches", "distances", "descriptor", "moments"])
def test_an_engine_that_is_wrong_only_at_the_frames_size_never_answers(host, bundle, bank, output):
    graph = open_graph(bundle, precision="fp16")
    graph.activate(SMALL, bank)
    host.tensorrt.spoil = lambda name, values, onnx: values[::-1] if name == output else values
    for first_use in lambda: graph.activate(LARGE, bank), lambda: graph.run(frame(LARGE), bank, "distances"):
        with pytest.raises(BackendError, match=f"for {output}, gives wrong fp16 .* try --precision fp32"):
            first_use()


def test_a_bank_of_a_real_size_is_checked_too(gpu_backend, bundle):
    width = sum(bundle.patch_layout.channels)
    shapes = {"centre": [width], "scales": [width], "basis": [width, 64], "keys": [64, 2048]}
    shapes |= {"offsets": [2048], "bank": [2048, width]}
    inputs = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    found = open_graph(bundle, gpu_backend, "fp16").run(frame(LARGE), inputs, "distances")
    assert found["distances"].shape == (8, 12)


def test_a_second_start_builds_and_evaluates_nothing(host, bundle, bank, monkeypatch):
    open_graph(bundle).activate(SMALL, bank)
    monkeypatch.delattr(patch_probe, "_evaluator")
    open_graph(bundle).activate(SMALL, bank)
    assert host.tensorrt.builds == 2


def test_the_size_that_was_used_longest_ago_gives_back_its_memory(host, bundle, bank, monkeypatch):
    monkeypatch.setattr(patch_graph, "MAX_NETWORKS", 2)
    graph = open_graph(bundle, "cuda")
    for size in SMALL, LARGE, SMALL:
        graph.activate(size, bank)
    graphs = host.live["graphs"]
    graph.activate((64, 64), bank)
    host.forget_calls()
    graph.run(frame(SMALL), bank, "distances")
    assert host.live["graphs"] == graphs and not host.calls["capture"]


def test_closing_frees_what_a_classifier_still_refers_to(host, gpu_backend, bundle, bank):
    before, backend = host.live, open_backend(bundle, gpu_backend, "fp32", batch_size=1)
    (graph := PatchEncoder(bundle, backend)).activate(SMALL, bank)
    backend.close()
    assert host.live == before
    with pytest.raises(BackendError, match="closed"):
        graph.run(frame(SMALL), bank, "distances")

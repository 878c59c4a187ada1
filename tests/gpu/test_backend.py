"""The GPU back ends' host code, and on a real GPU the back ends themselves."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from edgefsl.backends import selection
from edgefsl.backends.selection import cache_engine, open_backend, prebuild_engine
from edgefsl.backends.tensorrt import runtime
from edgefsl.bundle import Bundle, check_features
from edgefsl.errors import BackendError


@pytest.fixture(scope="module")
def bundle(bundle_path):
    return Bundle(bundle_path)


@pytest.fixture(scope="module")
def images(bundle, encoder):
    """Twenty-eight distinct images, and the CPU's features for them."""
    turned = [np.roll(image, 20 * step, axis=1) for step in range(14) for image in bundle.probe_pixels[:2]]
    return np.stack(turned), encoder.backend.embed(np.stack(turned))


def open_fp32(bundle, name="tensorrt"):
    return open_backend(bundle, name, "fp32")


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_every_row_matches_the_cpu_at_any_count(gpu_backend, bundle, images, precision, caplog):
    pixels, expected = images
    backend = open_backend(bundle, gpu_backend, precision)
    answers = {count: backend.embed(pixels[-count:]) for count in (28, 1, 2, 6, 13)}
    for count, features in answers.items():
        check_features(features, expected[-count:], precision, f"a batch of {count}")
    assert "without a CUDA graph" not in caplog.text


@pytest.mark.parametrize("gpu_backend", ["cuda"], indirect=True)
def test_the_cuda_provider_runs_without_pycuda(gpu_backend, bundle, images, monkeypatch, caplog):
    monkeypatch.setattr(selection, "open_gpu", lambda: __import__("no_pycuda"))
    backend = open_backend(bundle, "cuda")
    check_features(backend.embed(images[0]), images[1], "fp16", "CUDA")
    assert backend.on_gpu and backend.kernel is None and "without CUDA graphs" in caplog.text


CAMERA = """
import sys, threading, time
from doubles.host import driver
from doubles.install import Host
from pytest import MonkeyPatch
from edgefsl import Encoder

if driver():
    Host(MonkeyPatch())

def camera():
    encoder = Encoder(*sys.argv[1:], batch_size=1)
    started.set()
    while True:
        encoder.embed([encoder.bundle.probe_pixels[0]])

started = threading.Event()
(thread := threading.Thread(target=camera, daemon=True)).start()
while thread.is_alive() and not started.wait(0.1):
    pass
time.sleep(0.1)
"""


def test_the_process_exits_cleanly_while_a_daemon_thread_embeds(gpu_backend, bundle, run_python):
    result = run_python(CAMERA, bundle.path, gpu_backend)
    assert result.returncode == 0 and "Error" not in result.stderr, result.stderr


def test_threads_share_a_back_end_that_another_thread_opened(gpu_backend, bundle, images):
    pixels, expected = images
    with ThreadPoolExecutor(1) as opener:
        backend = opener.submit(open_fp32, bundle, gpu_backend).result()
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(backend.embed, pixels[:8, None]))
    check_features(np.concatenate(rows), expected[:8], "fp32", "threads")


def test_a_frame_on_any_thread_costs_one_graph_and_one_transfer_each_way(host, gpu_backend, bundle):
    backend = open_fp32(bundle, gpu_backend)
    host.forget_calls()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(backend.embed, bundle.probe_pixels[:1]).result()
    waits = {"tensorrt": 1, "cuda": 2}[gpu_backend]  # ONNX Runtime waits after each replay
    assert host.calls == {"upload": 1, "graph": 1, "download": 1, "synchronize": waits}


def test_no_batch_is_prepared_after_the_start(host, bundle, images):
    backend = open_fp32(bundle)
    host.forget_calls()
    for count in 2, 3, 13:
        backend.embed(images[0][:count])
    assert not host.calls["allocate"] and not host.calls["capture"]


def test_an_engine_that_cannot_be_captured_still_runs(host, gpu_backend, bundle, caplog):
    host.refuse("capture")
    features = open_fp32(bundle, gpu_backend).embed(bundle.probe_pixels)
    check_features(features, bundle.probe_features, "fp32", "no graph")
    assert "without a CUDA graph" in caplog.text and not host.calls["graph"]


def test_closing_or_dropping_frees_everything(host, gpu_backend, bundle):
    before = host.live
    closed, dropped = open_fp32(bundle, gpu_backend), [open_fp32(bundle, gpu_backend)]
    assert all(host.live[kind] > before[kind] for kind in before)
    closed.close()
    closed.close()
    with pytest.raises(BackendError, match="closed"):
        closed.embed(bundle.probe_pixels)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(dropped.clear).result()
    assert host.live == before


def test_the_collector_never_waits_for_the_gpu(host, bundle):
    """It may run on the thread that the GPU's holder is waiting for."""
    before, cycle = host.live, [open_fp32(bundle)]
    cycle.append(cycle)
    with host.gpu.active(), ThreadPoolExecutor(1) as pool:
        del cycle
        pool.submit(gc.collect).result(timeout=60)
    assert host.live == before


def test_auto_takes_fp16_and_says_so(host, bundle, caplog):
    caplog.set_level("INFO")
    backend = open_backend(bundle)
    assert (backend.name, backend.precision, backend.on_gpu) == ("tensorrt", "fp16", True)
    assert "Using TensorRT 10.3.0 on Stand-in, fp16" in caplog.text


def test_a_wrong_fp16_engine_gives_way_to_fp32_and_is_not_built_again(host, bundle, caplog):
    half = bundle.graph("fp16")
    host.tensorrt.spoil = lambda name, features, onnx: features * np.nan if onnx == half else features
    assert [open_backend(bundle, "tensorrt").precision for _ in range(2)] == ["fp32", "fp32"]
    assert "wrong fp16 features" in caplog.text and host.tensorrt.builds == 2
    with pytest.raises(BackendError, match="wrong fp16 features"):
        open_backend(bundle, "tensorrt", "fp16")


@pytest.mark.parametrize("spoilt", [slice(1, None), slice(24, None)], ids=["all but the first", "the last"])
def test_one_wrong_row_fails_the_probe(host, bundle, caplog, spoilt):
    def spoil(name, features, onnx):
        features[spoilt] = features[0]
        return features

    host.tensorrt.spoil = spoil
    with pytest.raises(BackendError, match="wrong fp32 features"):
        open_fp32(bundle)
    assert open_backend(bundle, precision="fp32").name != "tensorrt"
    assert "Passing over the tensorrt back end: TensorRT 10.3.0 gives wrong" in caplog.text


def test_running_out_of_memory_is_one_line(host, bundle):
    host.refuse("memory")
    with pytest.raises(BackendError, match=r"^CUDA failed on Stand-in: cuMemAlloc failed: out of memory$"):
        open_fp32(bundle)


def test_an_engine_is_built_once(host, bundle, monkeypatch):
    monkeypatch.setattr(selection, "find_spec", bool)
    prebuild_engine(bundle.path)
    assert host.tensorrt.builds == 1
    open_backend(bundle)
    assert host.tensorrt.builds == 1


def test_a_change_of_power_mode_gets_its_own_engine(host, bundle, monkeypatch):
    first = cache_engine(bundle.path, "fp32")
    monkeypatch.setattr(host.gpu, "multiprocessors", 4)
    assert cache_engine(bundle.path, "fp32") != first and host.tensorrt.builds == 2


def test_an_engine_that_an_upgrade_refuses_is_built_again(host, bundle):
    open_fp32(bundle)
    host.tensorrt.release = b"2"
    for _ in range(2):
        open_fp32(bundle)
    assert host.tensorrt.builds == 2


def test_a_new_engine_that_is_refused_is_not_built_at_every_start(host, bundle, caplog):
    half = bundle.graph("fp16")
    host.tensorrt.refuses = lambda onnx: onnx == half
    assert [open_backend(bundle).precision for _ in range(3)] == ["fp32"] * 3
    assert host.tensorrt.builds == 2 and caplog.text.count("plan file is not compatible") == 3
    host.tensorrt.refuses = lambda onnx: False
    assert open_backend(bundle).precision == "fp16" and host.tensorrt.builds == 2


@pytest.mark.parametrize(("cause", "attempts"), [("no tactic for this layer", 1), ("OutOfMemory", 2)])
def test_a_failed_fp16_build_gives_way_to_fp32(host, bundle, monkeypatch, caplog, cause, attempts):
    half, failed = bundle.graph("fp16"), []

    def build(trt, onnx, *arguments, **options):
        if onnx == half:
            failed.append(cause)
            raise BackendError(cause)
        return host.tensorrt.build_engine(trt, onnx, *arguments, **options)

    monkeypatch.setattr(runtime, "build_engine", build)
    for _ in range(2):
        backend = open_backend(bundle)
        assert (backend.name, backend.precision) == ("tensorrt", "fp32")
    assert len(failed) == attempts and caplog.text.count(cause) == 2
    cache_engine(bundle.path)
    assert len(failed) == attempts + 1


def test_auto_goes_on_past_an_unexpected_exception(host, bundle, monkeypatch, caplog):
    monkeypatch.delattr(type(host.tensorrt), "Runtime")
    assert open_backend(bundle).name != "tensorrt"
    assert "Passing over the tensorrt back end: AttributeError" in caplog.text


def test_a_stream_prepares_one_image_and_shares_the_batches_engine(host, bundle):
    stream, batches = (open_backend(bundle, "tensorrt", "fp32", batch_size) for batch_size in (1, None))
    assert stream.buffer_bytes < batches.buffer_bytes / 20
    assert (host.calls["capture"], host.tensorrt.builds) == (1 + 3, 1)
    check_features(stream.embed(bundle.probe_pixels), bundle.probe_features, "fp32", "a stream")

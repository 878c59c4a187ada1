"""The first run: a bundle from a template and the hub's weights, with no torch."""

import http.server
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from edgefsl import Classifier, Encoder
from edgefsl.bundle import Bundle, cached_path, open_bundle, write_bundle
from edgefsl.bundle.cache import export_from_template
from edgefsl.bundle.weights import WEIGHTS, load_weights, weights_path
from edgefsl.errors import BundleError

NAME = "mobilenet-small"


@pytest.fixture(scope="module")
def published(cache):
    """The real file, from the real hub."""
    try:
        load_weights(NAME)
    except BundleError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return weights_path(NAME).read_bytes()


class Hub(http.server.BaseHTTPRequestHandler):
    """Redirects to the file, as the hub does."""

    def do_GET(self):
        is_file = self.path == "/file"
        self.server.downloads += is_file
        self.send_response(self.server.status if is_file else 302)
        self.send_header("Location", "/file")
        self.send_header("Content-Length", self.server.length if is_file else 0)
        self.end_headers()
        self.wfile.write(self.server.content if is_file else b"")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(published, tmp_path, monkeypatch):
    """A mirror of the hub, and an empty cache."""
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as server:
        vars(server).update(content=published, length=len(published), status=200, downloads=0)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("EDGEFSL_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server
        server.shutdown()


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", WEIGHTS)
def test_each_filled_graph_passes_its_checksum_and_pytorchs_probe(published, tmp_path, name, precision):
    with Encoder(export_from_template(name, tmp_path / "a.bundle"), "cpu", precision) as encoder:
        bundle = encoder.bundle
        assert (bundle.manifest.name, bundle.manifest.weights) == (name, WEIGHTS[name].identity)
        assert encoder.embed(bundle.probe_pixels) == pytest.approx(bundle.probe_features, abs=5e-3)
        inputs, expected = bundle.patch_probe()
        (distances,) = encoder.backend.load("patches").run(inputs, ["distances"]).values()
        assert distances == pytest.approx(expected["distances"], abs=0.02)


def test_a_classifier_of_an_exported_bundle_gives_the_same_answers(hub, saved, classifier, queries):
    with Classifier.load(saved, NAME) as loaded:
        answers, expected = loaded.predict(queries), classifier.predict(queries)
    assert [one.label for one in answers] == [one.label for one in expected]
    assert [one.confidence for one in answers] == pytest.approx(
        [one.confidence for one in expected], abs=1e-3
    )


@pytest.mark.parametrize("command", ["classify", "export"])
def test_the_first_run_needs_no_torch(hub, examples, command):
    arguments = {
        "classify": ["--model", NAME, "--support", examples / "support", "--query", examples / "query"],
        "export": ["--backbone", NAME],
    }
    program = "import sys; sys.modules.update(torch=None, onnx=None); from edgefsl.cli import main; main()"
    run = [sys.executable, "-c", program, command, *arguments[command]]
    first, second = (subprocess.run(run, capture_output=True, text=True, check=True) for _ in range(2))
    assert "Downloading" in first.stderr and "Downloading" not in second.stderr
    assert first.stdout == second.stdout != ""
    assert Bundle(cached_path(NAME)).manifest.name == NAME


def test_workers_that_start_together_download_once(hub):
    with ThreadPoolExecutor(3) as pool:
        assert {bundle.path for bundle in pool.map(open_bundle, [NAME] * 3)} == {cached_path(NAME)}
    assert hub.downloads == 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("flipped", "damaged"),
        ("cut short", "complete"),
        ("missing", "HTTP 404"),
        ("closed port", "refused"),
        ("offline", "HF_HUB_OFFLINE"),
    ],
)
def test_a_failed_download_says_what_to_copy_where(hub, published, monkeypatch, fault, cause):
    hub.content = {"flipped": published[:-1] + b"?", "cut short": published[:999]}.get(fault, b"")
    hub.status = 404 if fault == "missing" else 200
    monkeypatch.setenv("HF_HUB_OFFLINE", str(int(fault == "offline")))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, so that nothing else can listen there
        if fault == "closed port":
            monkeypatch.setenv("HF_ENDPOINT", f"http://me:SECRET@127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(BundleError, match=cause) as failure:
            open_bundle(NAME)
        message, path = str(failure.value), weights_path(NAME)
        assert WEIGHTS[NAME].url() in message and message.endswith(f"copy it to {path}")
        assert "SECRET" not in message
        assert not path.exists() and not cached_path(NAME).exists()

        path.write_bytes(published)
        assert open_bundle(NAME).manifest.name == NAME


def test_damaged_weights_and_a_damaged_bundle_are_replaced(hub, caplog):
    for path in weights_path(NAME), cached_path(NAME):
        path.parent.mkdir(parents=True)
        path.write_bytes(b"cut short")
    assert Bundle(export_from_template(NAME, None)).manifest.name == NAME
    assert f"{weights_path(NAME)} is damaged" in caplog.text


@pytest.mark.parametrize(("weights", "precision"), [("f" * 64, "fp32"), (WEIGHTS[NAME].identity, "int8")])
def test_a_template_replaces_no_trained_weights_or_int8_graph(hub, bundle_path, weights, precision):
    manifest, path = replace(Bundle(bundle_path).manifest, weights=weights), cached_path(NAME)
    write_bundle(path, manifest, {precision: b"graph"}, np.uint8([[1]]), np.float32([[1]]))
    assert export_from_template(NAME, None) is None
    assert Bundle(path).graph(precision) == b"graph"

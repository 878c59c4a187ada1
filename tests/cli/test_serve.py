import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from clips import pixels_of, write_clip
from receivers import Mosquitto, wait_until
from stations import listening

from edgefsl import Classifier


@contextmanager
def serving(folder, *arguments):
    """Give the process, and a client of it."""
    command = [sys.executable, "-m", "edgefsl", "serve", "--port=0", *arguments]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if "Serving" in line).split()[-1]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_it_starts_with_no_file_publishes_events_and_loses_nothing(
    bundle_path, encoder, queries, tmp_path, stop
):
    clip = write_clip(tmp_path / "clip.mp4", [pixels_of(queries[0])] * 10 + [pixels_of(queries[6])] * 10)
    with Mosquitto(tmp_path) as broker:
        mqtt = f"mqtt://station:s3cr%2Ft@127.0.0.1:{broker.port}/line"
        with serving(tmp_path, "--model", bundle_path, "--source", clip, "--loop", "--mqtt", mqtt) as both:
            process, client = both
            client.post("/classes/box/examples", content=queries[0].read_bytes())
            client.post("/classes/can/examples", content=queries[6].read_bytes())
            wait_until(lambda: any(one.get("label") in ("box", "can") for one in broker.received["line"]))
            with listening(client):  # an open stream must not hold up the exit
                process.send_signal(stop)
                wait_until(lambda: process.poll() is not None)
            messages = process.stderr.read()
    assert process.returncode == (0 if stop == signal.SIGTERM else -stop)
    assert "s3cr" not in messages
    assert "Traceback" not in messages
    assert Classifier.load(tmp_path / "classifier.fsl", encoder).classes == ["box", "can"]


def test_the_chosen_recipe_outlasts_a_kill(saved, tmp_path):
    (folder := tmp_path / "recipes").mkdir()
    shutil.copy(saved, folder / "2-waste.fsl")
    (folder / "1-torn.fsl").write_bytes(saved.read_bytes()[:5000])
    with serving(tmp_path, "--recipes", "recipes") as (_, client):
        assert not client.get("/health").json()["ready"]
        client.put("/recipes/current", json={"name": "2-waste"}).raise_for_status()
    with serving(folder, "--recipes", ".") as (_, client):
        assert client.get("/health").json()["ready"]


def test_what_it_cannot_serve_is_refused_by_name(run_cli, examples, queries):
    assert "its own" in run_cli("serve", "--recipes", examples, "--normal", "good", status=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (["--host", "0.0.0.0"], "needs a token"),
            (["--port", taken.getsockname()[1]], "Address already in use"),
            (["--port=0", "--support", examples / "support"], "edgefsl enroll"),
            (["--port=0", "--support", queries[0]], "is an image"),
            (["--port=0", "--recipes", examples], "has no recipes"),
        ]:
            assert cause in run_cli("serve", *arguments, status=1).stderr

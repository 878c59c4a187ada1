import signal
import socket
import subprocess
import sys

import pytest
from clips import pixels_of, write_clip
from receivers import Mosquitto, wait_until
from stations import httpx, listening

from edgefsl import Classifier


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_it_starts_with_no_file_publishes_events_and_loses_nothing(
    bundle_path, encoder, queries, tmp_path, stop
):
    clip = write_clip(tmp_path / "clip.mp4", [pixels_of(queries[0])] * 10 + [pixels_of(queries[6])] * 10)
    with Mosquitto(tmp_path) as broker:
        mqtt = f"mqtt://station:s3cr%2Ft@127.0.0.1:{broker.port}/line"
        arguments = ["--model", bundle_path, "--port=0", "--source", clip, "--loop", "--mqtt", mqtt]
        command = [sys.executable, "-m", "edgefsl", "serve", *arguments]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            try:
                address = next(line for line in process.stderr if "Serving" in line).split()[-1]
                with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                    client.post("/classes/box/examples", content=queries[0].read_bytes())
                    client.post("/classes/can/examples", content=queries[6].read_bytes())
                    assert broker.messages.get(timeout=60)[1]["label"] in ("box", "can")
                    with listening(client):  # an open stream must not hold up the exit
                        process.send_signal(stop)
                        wait_until(lambda: process.poll() is not None)
            finally:
                process.kill()
            messages = process.stderr.read()
    assert address.startswith("http://127.0.0.1:")
    assert process.returncode == (0 if stop == signal.SIGTERM else -stop)
    assert "s3cr" not in messages
    assert "Traceback" not in messages
    assert Classifier.load(tmp_path / "classifier.fsl", encoder).classes == ["box", "can"]


def test_what_it_cannot_serve_is_refused_by_name(run_cli, examples, queries):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (["--host", "0.0.0.0"], "needs a token"),
            (["--port", taken.getsockname()[1]], "Address already in use"),
            (["--port=0", "--support", examples / "support"], "edgefsl enroll"),
            (["--port=0", "--support", queries[0]], "is an image"),
        ]:
            assert cause in run_cli("serve", *arguments, status=1).stderr

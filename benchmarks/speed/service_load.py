"""`edgefsl serve` beside a plain FastAPI and onnxruntime script, with clients posting 1080p JPEGs."""

import io
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from PIL import Image

from benchmarks.speed.processes import EDGEFSL, make_task, run

PEERS = Path(__file__).parents[1] / "peers"
LOOPBACK = "127.0.0.1"
SIZE = (1920, 1080)
FORM_HEADERS = {"Content-Type": "multipart/form-data; boundary=edgefsl-boundary"}
FORM = (
    b'--edgefsl-boundary\r\nContent-Disposition: form-data; name="image"; filename="frame.jpg"\r\n\r\n'
    b"%b\r\n--edgefsl-boundary--\r\n"
)
TIMEOUT_SECONDS = 60


class Service(NamedTuple):
    pid: int
    port: int

    def usage(self) -> tuple[float, float]:
        """Processor seconds so far, and resident megabytes."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return seconds, int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6


class Load(NamedTuple):
    per_second: float
    p50_ms: float
    p99_ms: float
    processor_ms: float  # the service's, for one request
    megabytes: float
    right: float


def as_camera_jpeg(path: Path) -> bytes:
    """With grain, or the file would be far smaller, and quicker to decode, than a camera's."""
    pixels = np.asarray(Image.open(path).convert("RGB").resize(SIZE, Image.Resampling.BILINEAR))
    grain = np.random.default_rng(0).normal(0, 3, (SIZE[1], SIZE[0], 1))
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(
        jpeg := io.BytesIO(), "JPEG", quality=90
    )
    return jpeg.getvalue()


@contextmanager
def serving(command: list[object]) -> Iterator[Service]:
    """Run `command`, which takes a port as its last argument, until the block ends."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*map(str, command), str(port)]) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while process.poll() is None and time.monotonic() < deadline:
                with suppress(ConnectionRefusedError), socket.create_connection((LOOPBACK, port)):
                    break
                time.sleep(0.1)
            yield Service(process.pid, port)
        finally:
            process.terminate()


def apply_load(service: Service, forms: list[tuple[str, bytes]], requests: int, clients: int) -> Load:
    """Each client sends its next request as soon as it has the last answer."""
    numbers = iter(range(requests))

    def client(_: int) -> list[tuple[float, bool]]:
        results = []
        with closing(HTTPConnection(LOOPBACK, service.port, timeout=TIMEOUT_SECONDS)) as connection:
            for number in numbers:
                label, form = forms[number % len(forms)]
                sent = time.perf_counter()
                connection.request("POST", "/predict", form, FORM_HEADERS)
                answer = json.load(connection.getresponse())
                results.append((1000 * (time.perf_counter() - sent), answer["label"] == label))
        return results

    started, (processor_before, _) = time.perf_counter(), service.usage()
    with ThreadPoolExecutor(clients) as pool:
        latencies, right = np.concatenate(list(pool.map(client, range(clients)))).T
    seconds, (processor, megabytes) = time.perf_counter() - started, service.usage()
    processor_ms = 1000 * (processor - processor_before) / requests
    return Load(
        requests / seconds, *np.percentile(latencies, [50, 99]), processor_ms, megabytes, right.mean()
    )


def show(name: str, load: Load) -> None:
    print(
        f"{name:14} {load.per_second:6.1f} requests/s, p50 {load.p50_ms:5.0f} ms, p99 {load.p99_ms:5.0f} ms, "
        f"{load.processor_ms:5.1f} ms of processor each, {load.megabytes:4.0f} MB, {load.right:.1%} right",
        flush=True,
    )


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--clients", default=8)
@click.option("--requests", default=400, help="In each round.")
@click.option("--rounds", default=5)
@click.option("--soak", default=20_000, help="Further requests to edgefsl, to follow its memory.")
def main(photos: Path, clients: int, requests: int, rounds: int, soak: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        support, query = make_task(photos, Path(scratch), ways=5, shots=5, queries=100)
        for path in support.glob("*/*"):
            path.write_bytes(as_camera_jpeg(path))
        forms = [
            (path.stem.partition("-")[2], FORM % as_camera_jpeg(path)) for path in sorted(query.iterdir())
        ]
        saved, model = Path(scratch, "classifier.fsl"), Path(scratch, "plain.onnx")
        run([EDGEFSL, "enroll", "--support", support, "--output", saved, "--backend=cpu"])
        run([sys.executable, PEERS / "export_plainly.py", model])

        with (
            serving([EDGEFSL, "serve", "--support", saved, "--backend=cpu", "--port"]) as ours,
            serving([sys.executable, PEERS / "with_fastapi.py", support, model]) as plain,
        ):
            services = {"edgefsl": ours, "plain FastAPI": plain}
            results: dict[str, list[Load]] = {name: [] for name in services}
            for _ in range(1 + rounds):  # they take turns, after one round that warms them
                for name, service in services.items():
                    results[name].append(apply_load(service, forms, requests, clients))
            for name, loads in results.items():
                show(name, Load(*map(statistics.median, zip(*loads[1:], strict=True))))
            for tenth in range(1, 11) if soak else ():
                show(f"after {tenth * soak // 10}", apply_load(ours, forms, soak // 10, clients))


if __name__ == "__main__":
    main()

"""What `POST /trigger` adds to the wait for a frame and the prediction; and the time to switch recipes.

The station runs in this process, on a clip of 25 frames a second. Its client is another process.
"""

import json
import multiprocessing
import random
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, ClassVar
from unittest.mock import patch

import click
import numpy as np
from PIL import Image

from benchmarks.belts import write_h264
from edgefsl import Classifier
from edgefsl.service.outputs import open_outputs
from edgefsl.service.server import Server, listen
from edgefsl.service.teacher import Teacher
from edgefsl.station.log.store import Store
from edgefsl.station.recipes import Recipes
from edgefsl.station.station import Station
from edgefsl.station.trigger import Trigger
from edgefsl.video.sources import VideoSource

COOKIES = Path(__file__).parents[2] / "examples" / "cookies"
LOOPBACK = "127.0.0.1"
SIZE = (480, 640)
MAX_BYTES = 10**9
SLOW_WRITE_SECONDS = 0.5


class TimedTrigger(Trigger):
    """Notes how long each trigger waited for its frame, and how long its prediction took."""

    seconds: ClassVar[dict[str | None, float]] = {}

    def fire(self, served: Any, serial: str | None, number: int | None) -> Any:
        self._asked = serial, time.perf_counter()  # the client sends one at a time
        return super().fire(served, serial, number)

    def _judge(self, frame: Any, served: Any) -> Any:
        started, (serial, asked) = time.perf_counter(), self._asked
        prediction = super()._judge(frame, served)
        self.seconds[serial] = frame.clock - asked + time.perf_counter() - started
        return prediction


def request(connection: HTTPConnection, method: str, path: str, body: Any = None) -> tuple[float, Any]:
    """The seconds that an answer took, and its JSON."""
    started = time.perf_counter()
    connection.request(method, path, body, {"Content-Type": "application/json"} if method == "PUT" else {})
    answer = (response := connection.getresponse()).read()
    seconds = time.perf_counter() - started
    assert response.status < 300, answer
    return seconds, json.loads(answer)


def send_triggers(port: int, count: int) -> dict[str, float]:
    seconds = {}
    with closing(HTTPConnection(LOOPBACK, port)) as connection:
        for serial in map(str, range(count)):
            time.sleep(random.uniform(0, 0.04))
            taken, record = request(connection, "POST", f"/trigger?serial={serial}")
            if record["verdict"] == "fault":  # it may have been answered without a frame
                print(f"trigger {serial} is left out: {record['reason']}")
            else:
                seconds[serial] = taken
    return seconds


def switch_recipes(port: int) -> list[float]:
    with closing(HTTPConnection(LOOPBACK, port)) as connection:
        bodies = [json.dumps({"name": name}) for name in ("2-cookies", "1-cookies") * 25]
        return [request(connection, "PUT", "/recipes/current", body)[0] for body in bodies]


@contextmanager
def teaching(port: int) -> Iterator[None]:
    """Add a good example and take it back, over and over. Each change learns the good parts again."""
    done, image = threading.Event(), (COOKIES / "query" / "good2.jpg").read_bytes()

    def teach() -> None:
        with closing(HTTPConnection(LOOPBACK, port)) as connection:
            while not done.is_set():
                [example] = request(connection, "POST", "/classes/good/examples", image)[1]["examples"]
                request(connection, "DELETE", f"/examples/{example['id']}")

    (thread := threading.Thread(target=teach)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def slow_disk() -> Any:
    """Stands in for a slow card: each of the log's transactions takes half a second longer."""
    write: Callable[..., None] = Store.write
    return patch.object(Store, "write", lambda *given: (time.sleep(SLOW_WRITE_SECONDS), write(*given)))


def write_clip(path: Path) -> Path:
    pixels = np.asarray(Image.open(COOKIES / "query" / "good1.jpg").resize(SIZE))
    grain = np.random.default_rng(0).normal(0, 2, (100, *pixels.shape[:2], 1))
    return write_h264(path, ((pixels + noise).clip(0, 255).astype(np.uint8) for noise in grain), SIZE)


def show(name: str, seconds: list[float]) -> None:
    p50, p99 = 1000 * np.percentile(seconds, [50, 99])
    print(f"{name:40} p50 {p50:6.2f} ms, p99 {p99:6.2f} ms", flush=True)


@click.command(help=__doc__)
@click.option("--triggers", default=200, help="In each condition.")
@click.option("--model", default="mobilenet")
def main(triggers: int, model: str) -> None:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        classifier = Classifier.from_folder(COOKIES / "support", model, backend="cpu", normal="good")
        stack.enter_context(classifier).prepare()
        classifier.save(first := scratch / "recipes" / "1-cookies.fsl")
        shutil.copy(first, first.with_name("2-cookies.fsl"))
        recipes = Recipes(first.parent, classifier.encoder, scratch / "data" / "recipe")
        stack.enter_context(patch("edgefsl.station.station.Trigger", TimedTrigger))
        station = Station(recipes, [VideoSource(str(write_clip(scratch / "part.mp4")), repeat=True)])
        listener = stack.enter_context(listen(LOOPBACK, 0, None))
        outputs = stack.enter_context(open_outputs(station, scratch / "data", MAX_BYTES))
        stack.enter_context(closing(station)).start(outputs.sinks)
        teacher = Teacher(station, scratch / "data", MAX_BYTES, (), outputs.broadcast.publish)
        server = Server(station, stack.enter_context(closing(teacher)), outputs, None)
        threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
        client = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
        port = listener.getsockname()[1]

        show("a switch of recipes", client.submit(switch_recipes, port).result())
        conditions = {
            "alone": nullcontext(),
            "beside teaching": teaching(port),
            "on a slow disk": slow_disk(),
        }
        for name, condition in conditions.items():
            with condition:
                seconds = client.submit(send_triggers, port, triggers).result()
            show(f"a trigger {name}, in all", list(seconds.values()))
            show(
                "  beyond the frame and the prediction",
                [seconds[one] - TimedTrigger.seconds[one] for one in seconds],
            )


if __name__ == "__main__":
    main()

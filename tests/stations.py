"""Real stations on loopback, and a camera whose scene a test chooses."""

import io
import json
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count
from unittest.mock import patch

import httpx
import numpy as np
import pytest
from PIL import Image

from edgefsl import Classifier
from edgefsl.station.recipes import Recipes
from edgefsl.station.serving import ClassifierFile
from edgefsl.station.station import Station
from edgefsl.video.frames import ArrayFrame, Clip
from edgefsl.video.sources import VideoSource

FRAME_SIZE = (320, 240)


def no_gaps():
    """While it is entered, a busy machine's pauses are not taken for gaps in a camera's frames."""
    return patch("edgefsl.station.tracking.GAP_SECONDS", 600)


def open_station(path, encoder, sources=(), settings=None, recipes=None, **options):
    """A station for the classifier at `path`, or for the folder `recipes`. It is not yet started."""
    if recipes:
        return Station(Recipes(recipes, encoder, path.with_name("data") / "recipe"), sources, **options)
    file = ClassifierFile(path, Classifier.open(path, encoder, **settings or {}), settings)
    return Station(file, sources, **options)


@contextmanager
def running(
    path,
    encoder,
    token=None,
    max_disk_bytes=10**8,
    settings=None,
    sources=(),
    unlabelled=(),
    recipes=None,
    port=0,
    trigger_seconds=30,
    **receivers,
):
    """Do as `serve` does, and give a client that also has `station`, `teacher`, `outputs` and `path`."""
    pytest.importorskip("fastapi")
    from edgefsl.service.outputs import open_outputs
    from edgefsl.service.server import Server, listen
    from edgefsl.service.teacher import Teacher

    station = open_station(path, encoder, sources, settings, recipes, trigger_seconds=trigger_seconds)
    data, half = path.with_name("data"), max_disk_bytes // 2
    with (
        no_gaps(),
        listen("127.0.0.1", port, token) as listener,
        open_outputs(station, data, half, **receivers) as outputs,
        closing(station),
        closing(Teacher(station, data, half, unlabelled, outputs.broadcast.publish)) as teacher,
    ):
        station.start(outputs.sinks)
        address, server = (
            f"http://127.0.0.1:{listener.getsockname()[1]}",
            Server(station, teacher, outputs, token),
        )
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=address, timeout=60, trust_env=False, verify=False) as client:
                client.station, client.teacher, client.outputs, client.path = station, teacher, outputs, path
                yield client
        finally:
            server.should_exit = True
            thread.join()


class Collector(list):
    """A sink that keeps its messages."""

    send = list.append

    def records(self, kind):
        return [record for message in self[:] if (record := message.to_dict())["type"] == kind]


@contextmanager
def listening(client):
    """Give a function that waits for the next message of one type on the event stream."""
    with client.stream("GET", "/events") as response:
        lines = response.iter_lines()
        next(lines)

        def next_of(kind):
            for line in lines:
                assert not line.startswith(":"), f"no {kind} message came"
                if line.startswith("data:") and (message := json.loads(line[5:]))["type"] == kind:
                    return message
            raise EOFError

        yield next_of


@dataclass(frozen=True)
class Camera(VideoSource):
    """Films whichever image it is shown, with a sensor's noise."""

    text: str = "0"
    scene: dict = field(default_factory=dict)

    def show(self, image, noise=2, size=FRAME_SIZE):
        """`image` is a path or a Pillow image, or None to unplug the camera. No `size` keeps its own."""
        opened = image if isinstance(image, Image.Image | None) else Image.open(image)
        pixels = opened and np.asarray(opened.convert("RGB").resize(size or opened.size))
        self.scene.update(pixels=pixels, noise=noise)
        return self

    def clips(self, stopped, side=None):
        yield Clip(self._frames(stopped), live=True)

    def _frames(self, stopped):
        random = np.random.default_rng(0)
        for number in count():
            if stopped.wait(0.03) or (pixels := self.scene["pixels"]) is None:
                return
            noise = random.integers(0, self.scene["noise"] + 1, (*pixels.shape[:2], 1), np.uint8)
            yield ArrayFrame(number=number, pixels=np.maximum(pixels, noise) - noise)


def encoded(image, kind="PNG"):
    image.save(stream := io.BytesIO(), kind)
    return stream.getvalue()


def counts_on_disk(client):
    """The number of examples of each class in the station's file."""
    labels = [one.label for one in Classifier.load(client.path, client.station.fitted.encoder).examples]
    return {label: labels.count(label) for label in labels}

"""Real stations on loopback, and a camera whose scene a test chooses."""

import io
import json
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count

import numpy as np
import pytest
from PIL import Image

from edgefsl import Classifier
from edgefsl.video.frames import ArrayFrame, Clip
from edgefsl.video.reloading import ClassifierFile
from edgefsl.video.sources import VideoSource

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")

from edgefsl.service.app import Server, listen  # noqa: E402
from edgefsl.service.station import Station  # noqa: E402

FRAME_SIZE = (320, 240)


@contextmanager
def running(path, encoder, token=None, max_disk_bytes=10**8, settings=None, **options):
    """Serve the classifier at `path`, and give a client that also has the `station` and the `path`."""
    file = ClassifierFile(path, Classifier.open(path, encoder, **settings or {}), options=settings)
    with (
        listen("127.0.0.1", 0, token) as listener,
        closing(Station(file, path.with_name("data"), max_disk_bytes, **options)) as station,
    ):
        address, server = f"http://127.0.0.1:{listener.getsockname()[1]}", Server(station, token)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=address, timeout=60, trust_env=False, verify=False) as client:
                client.station, client.path = station, path
                yield client
        finally:
            server.should_exit = True
            thread.join()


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

    def show(self, image, noise=2):
        """`image` is a path or a Pillow image, or None to unplug the camera."""
        opened = image if isinstance(image, Image.Image | None) else Image.open(image)
        self.scene.update(pixels=opened and np.asarray(opened.convert("RGB").resize(FRAME_SIZE)), noise=noise)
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
    labels = [
        one.label for one in Classifier.load(client.path, client.station.teacher.classifier.encoder).examples
    ]
    return {label: labels.count(label) for label in labels}

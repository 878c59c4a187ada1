import threading
from contextlib import closing
from datetime import datetime
from queue import Queue

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl import Prediction
from edgefsl.errors import InputError
from edgefsl.video.capture import VideoSource
from edgefsl.video.frames import Frame, frames
from edgefsl.video.latencies import Latencies
from edgefsl.video.saving import FrameSaver


class Camera:
    """A live source that gives the frames put in its queue. None unplugs it."""

    is_live = True

    def __init__(self):
        self.queue = Queue()
        self.drained = threading.Event()
        self.openings = 0

    def open(self):
        self.openings += 1
        if self.openings == 2:
            raise InputError("still unplugged")
        return self

    def read(self):
        if self.queue.empty():
            self.drained.set()
        blue = self.queue.get()
        return blue is not None, None if blue is None else np.full((2, 2, 3), (blue, 0, 0), np.uint8)

    def release(self):
        pass


def test_a_live_source_drops_old_frames_and_reconnects(monkeypatch):
    monkeypatch.setattr("edgefsl.video.frames.RECONNECT_SECONDS", 0.01)
    camera = Camera()
    camera.queue.put(0)
    with closing(frames(camera)) as stream:
        assert next(stream).number == 0
        camera.drained.wait()
        camera.drained.clear()
        with camera.queue.mutex:
            camera.queue.queue.extend([1, 2, 3, None, 4])
        camera.queue.put(5)
        camera.drained.wait()
        newest = next(stream)
        assert (newest.number, newest.pixels[0, 0].tolist(), camera.openings) == (5, [0, 0, 5], 3)
        camera.queue.put(None)


@pytest.mark.parametrize(
    "text",
    ["rtsp://admin:s3cr@t@cam/live", "http://cam/live?token=s3cr", "rtspsrc user-pw=s3cr ! appsink cam"],
)
def test_a_password_is_never_shown(text):
    assert "s3cr" not in str(VideoSource(text))
    assert "cam" in str(VideoSource(text))


@given(st.lists(st.floats(0.01, 1e4), min_size=1), st.sampled_from([50, 99]))
def test_percentiles_are_right_to_three_digits(values, percent):
    latencies = Latencies()
    for value in values:
        latencies.add(value)
    expected = np.percentile(values, percent, method="inverted_cdf")
    assert latencies.percentile(percent) == pytest.approx(expected, rel=0.006)


def test_saved_frames_stay_in_their_folder_and_apart(tmp_path):
    labels = ["..", "../up", "%unknown", "unknown", None]
    saver = FrameSaver(tmp_path / "frames", labels, ["unknown"])
    frame = Frame(0, np.zeros((2, 2, 3), np.uint8), datetime.now(), 0, 0)
    paths = [saver.save_if_chosen(frame, Prediction("", label, "ok")) for label in labels]
    assert len(set(paths)) == len(labels)
    assert {path.resolve().parent.parent for path in paths} == {tmp_path / "frames"}

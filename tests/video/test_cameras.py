"""What OpenCV is asked for. Stand-ins answer as JetPack's OpenCV and Argus are documented to."""

import re
import threading

import numpy as np
import pytest
from clips import set_display_matrix, write_clip

from edgefsl.errors import InputError
from edgefsl.video.cameras import open_hardware_decoder
from edgefsl.video.sources import VideoSource

cv2 = pytest.importorskip("cv2")


def opened(text, side=None, **options):
    return next(VideoSource(str(text), **options).clips(threading.Event(), side))


class Webcam:
    """A blue scene, at 640×480 or 1280×720. Only V4L2 can change its size."""

    def __init__(self, device, api):
        self.size, self.api = (640, 480), api

    def set(self, name, value):
        self.size = (1280, 720) if value == 1280 and self.api == cv2.CAP_V4L2 else self.size

    def get(self, name):
        return self.size[name - cv2.CAP_PROP_FRAME_WIDTH]

    def read(self):
        return True, np.full((*self.size[::-1], 3), (255, 0, 0), np.uint8)

    isOpened = release = lambda self: True


def test_a_camera_gives_rgb_at_the_size_asked_or_is_refused(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    pixels = next(opened(0, resolution=(1280, 720)).frames).content()
    assert (pixels.shape, tuple(pixels[0, 0])) == ((720, 1280, 3), (0, 0, 255))
    with pytest.raises(InputError, match="camera 0 has no mode of 800x600: it offers 640x480"):
        opened(0, resolution=(800, 600))


@pytest.fixture
def jetson(monkeypatch):
    class Pipeline:
        """It always opens, and gives three frames unless its rate is above the sensor's."""

        asked, top_rate = [], 60

        def __init__(self, text, api, limits):
            assert all(earlier.released for earlier in self.asked if "argus" in text), "the camera is busy"
            rate = re.search(r"framerate=(\d+)/1", text)
            self.left = 3 if int(rate[1] if rate else 30) <= self.top_rate else 0
            self.text, self.limits, self.released = text, limits, False
            self.asked.append(self)

        def read(self):
            self.left -= 1
            return (True, np.zeros((4, 4, 3), np.uint8)) if self.left >= 0 else (False, None)

        def release(self):
            self.released = True

        isOpened = get = lambda self, name=None: 1

    monkeypatch.setattr(cv2, "VideoCapture", Pipeline)
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda api: True)
    monkeypatch.setattr("edgefsl.video.sources.find_board", lambda: True)
    return Pipeline


def test_a_csi_camera_is_scaled_unless_whole_frames_are_needed(jetson):
    assert list(opened("csi:1", side=224).frames) and list(opened("csi", resolution=(1280, 720)).frames)
    scaled, whole = (pipeline.text for pipeline in jetson.asked)
    assert "sensor-id=1" in scaled and "format=BGRx,width=960,height=540" in scaled
    assert "width=1280,height=720,framerate=30/1 ! nvvidconv" in whole and "format=BGRx !" in whole


@pytest.mark.parametrize(("top_rate", "taken"), [(60, 30), (21, 21), (20, 14), (14, 14), (7, 5)])
def test_a_slow_sensor_is_asked_for_a_rate_that_it_has(jetson, top_rate, taken):
    jetson.top_rate = top_rate
    assert [frame.number for frame in opened("csi", resolution=(3280, 2464)).frames] == [0, 1, 2]
    assert f"framerate={taken}/1" in jetson.asked[-1].text


def test_a_sensor_that_gives_nothing_is_one_error(jetson):
    jetson.top_rate = 0
    with pytest.raises(InputError, match="csi gives no frames of 1920x1080"):
        opened("csi")
    assert all(pipeline.released for pipeline in jetson.asked)


def test_a_jetson_decodes_only_plain_clips_in_hardware(jetson, scenes, video, tmp_path):
    plain = write_clip(tmp_path / "a clip.mp4", scenes[:2])
    turned = set_display_matrix(write_clip(tmp_path / "phone.mp4", scenes[:2]), 0, 1, -1, 0)
    for source, side in [(plain, None), (turned, 30), (video, 30)]:
        assert list(opened(source, side).frames)
    assert not opened(plain, 30).live
    [pipeline] = jetson.asked
    assert f'uri="{plain.as_uri()}"' in pipeline.text and not pipeline.limits
    assert "width=80,height=60" in pipeline.text and "drop=false" in pipeline.text


def test_a_pipeline_that_opens_and_gives_nothing_is_left_to_software(jetson, scenes, tmp_path):
    jetson.top_rate = 0
    assert len(list(opened(write_clip(tmp_path / "clip.mp4", scenes), 30).frames)) == len(scenes)


@pytest.mark.parametrize(("given", "asked"), [("rtsp", "rtspt"), ("rtsps", "rtspst"), ("http", "http")])
def test_a_stream_reaches_the_hardware_over_tcp_with_a_time_limit(jetson, given, asked):
    open_hardware_decoder(f"{given}://camera/live", "a camera", (640, 480), 224, live=True)
    [pipeline] = jetson.asked
    assert f'uri="{asked}://camera/live"' in pipeline.text
    assert pipeline.limits == [cv2.CAP_PROP_READ_TIMEOUT_MSEC, 10_000]


@pytest.mark.parametrize(("scheme", "version"), [("udp", "4.8.0"), ("rtp", "4.8.0"), ("rtsp", "4.5.4")])
def test_a_stream_that_could_smear_or_hang_unseen_is_left_to_software(jetson, monkeypatch, scheme, version):
    monkeypatch.setattr(cv2, "__version__", version)
    with pytest.raises(InputError):
        open_hardware_decoder(f"{scheme}://camera:5000", "a camera", (640, 480), 224, live=True)
    assert not jetson.asked

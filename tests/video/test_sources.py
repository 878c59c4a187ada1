import threading

import numpy as np
import pytest
from clips import set_display_matrix, write_clip

from edgefsl.errors import InputError
from edgefsl.video.frames import Clip
from edgefsl.video.sources import VideoSource


def opened(text, side=None, **options):
    return next(VideoSource(str(text), **options).clips(threading.Event(), side))


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:s3cr@t@cam/live",
        "rtsp://cam/user=admin&password=s3cr",
        "http://admin:a s3cr@cam/!appsink",
        'rtspsrc user-pw="a s3cr" ! appsink',
        "rtspsrc user-pw=s3cr ! no sink",
        "admin:s3cr@cam/live",
        " rtsp://cam/s3cr",
    ],
)
def test_a_password_is_never_shown(text):
    assert "s3cr" not in f"{VideoSource(text)} {VideoSource(text)!r}"


def test_options_that_do_not_fit_the_source_are_refused(video):
    with pytest.raises(InputError, match="only a USB or CSI camera"):
        VideoSource(str(video), resolution=(640, 480))
    with pytest.raises(InputError, match="only a folder"):
        VideoSource(str(video), follow=True)


class Webcam:
    """Stands in for cv2.VideoCapture: a blue scene, at 640×480 or 1280×720."""

    def __init__(self, device):
        self.size = 640, 480

    def set(self, name, value):
        self.size = (1280, 720) if value == 1280 else self.size

    def get(self, name):
        return self.size[name - 3]

    def read(self):
        return True, np.full((*self.size[::-1], 3), (255, 0, 0), np.uint8)

    isOpened = release = lambda self: True


def test_a_camera_gives_rgb_at_the_size_asked_or_is_refused(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("cv2"), "VideoCapture", Webcam)
    pixels = next(opened(0, resolution=(1280, 720)).frames).content()
    assert (pixels.shape, tuple(pixels[0, 0])) == ((720, 1280, 3), (0, 0, 255))
    with pytest.raises(InputError, match="camera 0 has no mode of 800x600: it offers 640x480"):
        opened(0, resolution=(800, 600))


@pytest.fixture
def pipelines(monkeypatch):
    """The pipelines that a Jetson would be asked to run."""
    asked = []
    monkeypatch.setattr("edgefsl.video.sources.find_board", lambda: True)
    monkeypatch.setattr(
        "edgefsl.video.cameras.open_pipeline", lambda text, _, live: asked.append(text) or Clip(None, live)
    )
    return asked


def test_a_csi_camera_is_scaled_unless_whole_frames_are_needed(pipelines):
    opened("csi:1", side=224)
    opened("csi", resolution=(1280, 720))
    assert "sensor-id=1" in pipelines[0]
    assert "format=BGRx,width=960,height=540" in pipelines[0]
    assert "width=1280,height=720 ! nvvidconv" in pipelines[1]
    assert "format=BGRx !" in pipelines[1]


def test_a_jetson_decodes_only_plain_clips_in_hardware(pipelines, scenes, video, tmp_path):
    plain = write_clip(tmp_path / "a clip.mp4", scenes[:2])
    turned = set_display_matrix(write_clip(tmp_path / "phone.mp4", scenes[:2]), 0, 1, -1, 0)
    for source, side in [(plain, None), (turned, 30), (video, 30)]:
        assert list(opened(source, side).frames)
    assert not opened(plain, 30).live
    [pipeline] = pipelines
    assert f'uri="{plain.as_uri()}"' in pipeline
    assert "width=80,height=60" in pipeline
    assert "drop=false" in pipeline


def test_a_jetson_whose_pipeline_does_not_open_decodes_in_software(monkeypatch, scenes, tmp_path):
    monkeypatch.setattr("edgefsl.video.sources.find_board", lambda: True)
    assert len(list(opened(write_clip(tmp_path / "clip.mp4", scenes), 30).frames)) == 12


def test_one_image_is_read_as_classify_reads_it(queries):
    assert [frame.content() for frame in opened(queries[0]).frames] == [queries[0]]

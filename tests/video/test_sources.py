import threading

import pytest
from clips import write_clip

from edgefsl.errors import InputError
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
    for option in ("follow", "new_only", "recursive"):
        with pytest.raises(InputError, match="only a folder"):
            VideoSource(str(video), **{option: True})
    with pytest.raises(InputError, match="--no-follow"):
        VideoSource(str(video.parent), follow=False, new_only=True)


def test_a_jetson_whose_pipeline_does_not_open_decodes_in_software(monkeypatch, scenes, tmp_path):
    monkeypatch.setattr("edgefsl.video.sources.find_board", lambda: True)
    assert len(list(opened(write_clip(tmp_path / "clip.mp4", scenes), 30).frames)) == 12


def test_one_image_is_read_as_classify_reads_it(queries):
    assert [frame.content() for frame in opened(queries[0]).frames] == [queries[0]]

import time
from contextlib import closing

import pytest
from clips import network_camera, write_clip
from receivers import wait_until

from edgefsl.errors import InputError
from edgefsl.video.feeds import Feed
from edgefsl.video.sources import VideoSource


@pytest.fixture
def started():
    feeds = []

    def start(source, **options):
        feeds.append(Feed(source, **options))
        feeds[-1].start()
        return feeds[-1]

    yield start
    for feed in feeds:
        feed.stop()


def test_a_slow_reader_gets_the_newest_frame():
    with network_camera() as live, closing((feed := Feed(live.source)).frames()) as frames:
        start = next(frames).number
        wait_until(lambda: feed.latest.number >= start + 20)
        assert next(frames).number >= start + 20
        assert feed.dropped >= 19


def test_a_camera_that_freezes_dies_and_returns_says_so(started, monkeypatch):
    for name in ("DEAD", "FROZEN", "RECONNECT"):
        monkeypatch.setattr(f"edgefsl.video.feeds.{name}_SECONDS", 0.3)
    with network_camera() as live:
        feed = started(live.source)
        wait_until(lambda: feed.state == "ok")
        before = feed.latest.number
        for live.mode, state in [("frozen", "frozen"), ("off", "dead"), ("ok", "ok")]:
            wait_until(lambda state=state: feed.state == state)
        assert feed.latest.number > before


def test_a_camera_that_is_absent_at_the_start_is_an_error_or_only_dead(started, monkeypatch):
    monkeypatch.setattr("edgefsl.video.feeds.RECONNECT_SECONDS", 0.1)
    with network_camera() as live:
        live.mode = "off"
        with pytest.raises(InputError, match=r"cannot open http://127.*503"):
            list(Feed(live.source).frames())
        monkeypatch.setattr("edgefsl.video.feeds.START_SECONDS", 0.1)
        feed = started(live.source, keep_trying=True)
        wait_until(lambda: feed.state == "dead" and feed.error)
        live.mode = "ok"
        wait_until(lambda: feed.state == "ok")
        assert feed.latest.content().shape == (48, 64, 3)


def test_frames_that_a_brief_outage_has_cost_count_as_dropped(started):
    with network_camera(period=0.02) as live:
        live.mode = "frozen"
        feed = started(live.source, compare=True)
        wait_until(lambda: feed.latest and feed.latest.number > 20)
        live.mode, requests = "off", live.requests
        wait_until(lambda: live.requests > requests)
        before, live.mode = feed.latest, "frozen"
        wait_until(lambda: feed.latest is not before)
        assert feed.latest.number > before.number + 2
        assert not feed.latest.is_unchanged_since(before)


def test_frames_that_nobody_takes_are_overdue(started, monkeypatch):
    monkeypatch.setattr("edgefsl.video.feeds.DEAD_SECONDS", 0.2)
    with network_camera() as live:
        feed = started(live.source)
        wait_until(lambda: feed.overdue)
        monkeypatch.undo()
        assert feed.take()
        assert not feed.overdue


def test_a_repeated_clip_plays_at_its_own_pace_for_ever(scenes, tmp_path):
    source = VideoSource(str(write_clip(tmp_path / "clip.mp4", scenes[:4], rate=10)), repeat=True)
    began = time.monotonic()
    with closing(Feed(source).frames()) as frames:
        assert any(frame.number > 4 for frame in frames)
    assert time.monotonic() - began > 0.4


def test_the_interval_follows_a_clips_own_time_without_drift(scenes, tmp_path):
    source = VideoSource(str(write_clip(tmp_path / "clip.mkv", scenes * 5, rate=30)), interval=0.25)
    assert [frame.number for frame in Feed(source).frames()] == [0, 8, 15, 23, 30, 38, 45, 53]


def test_a_fresh_frame_is_not_the_one_that_was_on_its_way(started):
    with network_camera(period=0.05) as live:
        feed = started(live.source)
        for _ in range(3):
            last = feed.latest
            frame = feed.fresh_frame().result(60)
            assert last is None or frame.number >= last.number + 2
            wait_until(lambda frame=frame: feed.latest and feed.latest.number >= frame.number)


def test_a_cameras_current_image_is_fetched_when_a_fresh_one_is_asked_for(started, monkeypatch):
    monkeypatch.setattr("edgefsl.video.feeds.RECONNECT_SECONDS", 600)
    with network_camera(stream=False) as live:
        feed = started(live.source)
        wait_until(lambda: feed.latest)
        assert [feed.fresh_frame().result(60).number for _ in range(2)] == [1, 2]
        assert live.requests == 3

import io
import shutil
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pytest
from clips import write_clip
from PIL import Image
from receivers import serving, wait_until

from edgefsl import Prediction
from edgefsl.errors import InputError
from edgefsl.video.events import Event
from edgefsl.video.sources import VideoSource
from edgefsl.video.watcher import Alarm, Observation, Watcher


@contextmanager
def camera():
    """A network camera's JPEG stream. Its `mode` is "ok", "frozen" or "off"."""
    state = SimpleNamespace(mode="ok")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if state.mode == "off":
                return self.send_error(503)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            while state.mode != "off":
                random = np.random.default_rng(0 if state.mode == "frozen" else None)
                Image.fromarray(random.integers(0, 255, (48, 64, 3), np.uint8)).save(
                    jpeg := io.BytesIO(), "JPEG"
                )
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell()
                self.wfile.write(head + jpeg.getvalue() + b"\r\n")
                time.sleep(0.005)
            return None

    with serving(Handler) as host:
        state.source = VideoSource(f"http://{host}/s3cr")
        try:
            yield state
        finally:
            state.mode = "off"


def first(results, kind, **fields):
    wanted = (result for result in results if isinstance(result, kind))
    return next(result for result in wanted if fields.items() <= vars(result).items())


def by_brightness(calls):
    def predict(images):
        calls.append(len(images))
        return [Prediction("", "part" if image.max() > 100 else "empty", "ok") for image in images]

    return predict


def test_a_slow_reader_gets_the_newest_frame():
    with camera() as live, Watcher([live.source], None) as watcher:
        [feed], results = watcher.feeds, iter(watcher)
        start = first(results, Observation).frame.number
        wait_until(lambda: feed.latest.number >= start + 20)
        assert first(results, Observation).frame.number >= start + 20
        assert feed.dropped >= 19


def test_a_camera_that_freezes_dies_and_returns_gives_alarms(monkeypatch, caplog):
    for name in ("DEAD", "FROZEN", "RECONNECT"):
        monkeypatch.setattr(f"edgefsl.video.feeds.{name}_SECONDS", 0.3)
    with camera() as live, Watcher([live.source], None) as watcher:
        [feed], results = watcher.feeds, iter(watcher)
        before = first(results, Observation).frame.number
        for mode, state in [("frozen", "frozen"), ("off", "dead"), ("ok", "ok")]:
            live.mode = mode
            assert first(results, Alarm, state=state).to_dict()["source"] == str(live.source)
            assert state == "ok" or not feed.healthy
        assert first(results, Observation).frame.number > before
    assert "is frozen" in caplog.text
    assert "s3cr" not in caplog.text


def test_a_camera_that_is_absent_at_the_start_is_an_error_or_only_dead(monkeypatch):
    monkeypatch.setattr("edgefsl.video.feeds.START_SECONDS", 0.1)
    monkeypatch.setattr("edgefsl.video.feeds.RECONNECT_SECONDS", 0.1)
    with camera() as live:
        live.mode = "off"
        with (
            pytest.raises(InputError, match="cannot open http://127"),
            Watcher([live.source], None) as watcher,
        ):
            list(watcher)
        with Watcher([live.source], None, keep_trying=True) as watcher:
            assert first(results := iter(watcher), Alarm).state == "dead"
            live.mode = "ok"
            assert first(results, Observation).frame.content().shape == (48, 64, 3)


def test_several_cameras_are_predicted_in_one_call_and_stopped_from_another_thread():
    calls = []
    with camera() as live, Watcher([live.source] * 3, by_brightness(calls)) as watcher:
        wait_until(lambda: all(feed.ready for feed in watcher.feeds))
        threading.Timer(0.1, watcher.stop).start()
        names = {result.frame.source for result in watcher if isinstance(result, Observation)}
    assert calls[0] == 3
    assert names == {f"{live.source} ({number})" for number in (1, 2, 3)}


def test_a_repeated_clip_plays_at_its_own_pace_for_ever(scenes, tmp_path):
    source = VideoSource(str(write_clip(tmp_path / "clip.mp4", scenes[:4], rate=10)), repeat=True)
    started = time.monotonic()
    with Watcher([source], None) as watcher:
        assert any(isinstance(seen, Observation) and seen.frame.number > 4 for seen in watcher)
    assert time.monotonic() - started > 0.4


@pytest.mark.parametrize("colour", [(255, 255, 255), (110, 40, 60)], ids=["bright", "as bright as the belt"])
def test_an_unchanged_scene_is_not_predicted_again_and_a_small_part_is_not_missed(tmp_path, colour):
    frames = np.random.default_rng(0).normal(63, 2, (50, 180, 320, 1)).astype(np.uint8).repeat(3, axis=3)
    frames[20:23, 100:108, 200:208] = colour
    source, calls = VideoSource(str(write_clip(tmp_path / "still.mp4", frames, crf="12"))), []
    with Watcher([source], by_brightness(calls), events=True, idle="empty") as watcher:
        [event] = [result for result in watcher if isinstance(result, Event)]
    assert (event.start.number, event.end.number) == (20, 22)
    assert sum(calls) <= 5


def test_a_clips_frames_are_predicted_together_and_each_keeps_its_own_label(tmp_path):
    shades, calls = [200, 20, 20, 200, 200, 200, 20, 200, 20], []
    source = VideoSource(
        str(write_clip(tmp_path / "a.mp4", [np.full((32, 32, 3), n, np.uint8) for n in shades]))
    )
    with Watcher([source], by_brightness(calls), events=True) as watcher:
        wait_until(lambda: watcher.feeds[0].latest and watcher.feeds[0].latest.number == 3)
        labels = [seen.prediction.label for seen in watcher if isinstance(seen, Observation)]
    assert labels == ["part" if shade > 100 else "empty" for shade in shades]
    assert (calls[0], sum(calls)) == (3, 6)


def test_a_refresh_predicts_an_unchanged_scene_again(scenes, tmp_path):
    source, calls = VideoSource(str(write_clip(tmp_path / "still.mp4", scenes[:1] * 20, crf="0"))), []
    with Watcher([source], by_brightness(calls), events=True) as watcher:
        for result in watcher:
            if isinstance(result, Observation) and result.frame.number == 6:
                watcher.refresh()
    assert sum(calls) == 2


def test_the_interval_follows_a_clips_own_time_without_drift(scenes, tmp_path):
    source = VideoSource(str(write_clip(tmp_path / "clip.mkv", scenes * 5, rate=30)), interval=0.25)
    with Watcher([source], None) as watcher:
        assert [seen.frame.number for seen in watcher] == [0, 8, 15, 23, 30, 38, 45, 53]


def test_a_folder_of_clips_plays_in_order_and_goes_on_past_a_bad_one(scenes, tmp_path, caplog):
    for name in ("clip10.mp4", "clip2.MKV"):
        write_clip(tmp_path / name, scenes[:3])
    for name in ("clip3.mp4", "._clip2.mp4", "notes.txt"):
        (tmp_path / name).write_bytes(b"\0 no video")
    watcher, events = Watcher([VideoSource(str(tmp_path))], by_brightness([]), events=True, idle="empty"), []
    with pytest.raises(InputError, match="1 of the clips"), watcher:
        events += (result for result in watcher if isinstance(result, Event))
    assert [event.frame.file.name for event in events] == ["clip2.MKV", "clip10.mp4"]
    assert "clip3.mp4" in caplog.text


def test_images_are_taken_as_they_arrive_or_are_rewritten(queries, tmp_path, monkeypatch):
    monkeypatch.setattr("edgefsl.video.folders.POLL_SECONDS", 0.02)
    shutil.copy(queries[0], tmp_path / "old.jpg")
    with Watcher([VideoSource(str(tmp_path))], None) as watcher:
        results = iter(watcher)
        assert next(results).frame.file.name == "old.jpg"
        for name in ("new.jpg", "old.jpg"):
            shutil.copy(queries[1], tmp_path / "upload.tmp").replace(tmp_path / name)
            assert next(results).frame.file.name == name

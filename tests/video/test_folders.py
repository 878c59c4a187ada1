import shutil
import time
from contextlib import contextmanager

import pytest
from clips import write_clip
from PIL import Image
from receivers import wait_until

from edgefsl.errors import InputError
from edgefsl.video.feeds import Feed
from edgefsl.video.sources import VideoSource


@contextmanager
def following(folder, caplog, **options):
    """Give the feed, once it has seen what the folder holds, and a function that waits for its next frame."""
    feed, taken = Feed(VideoSource(str(folder), **options)), []

    def next_frame():
        wait_until(lambda: taken.extend(filter(None, feed.take())) or taken)
        return taken.pop(0)

    caplog.set_level("INFO", "edgefsl")
    feed.start()
    try:
        wait_until(lambda: "Watching" in caplog.text)
        yield feed, next_frame
    finally:
        feed.stop()


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("edgefsl.video.folders.POLL_SECONDS", 0.01)
    monkeypatch.setattr("edgefsl.video.folders.PATIENCE_SECONDS", 600)


def test_a_folder_of_clips_plays_in_order_and_goes_on_past_a_bad_one(scenes, tmp_path, caplog):
    for name in ("clip10.mp4", "clip2.MKV"):
        write_clip(tmp_path / name, scenes[:1])
    for name in ("clip3.mp4", "._clip2.mp4", "notes.txt"):
        (tmp_path / name).write_bytes(b"\0 no video")
    frames = Feed(VideoSource(str(tmp_path))).frames()
    assert [next(frames).file.name for _ in range(2)] == ["clip2.MKV", "clip10.mp4"]
    with pytest.raises(InputError, match="1 of the clips"):
        next(frames)
    assert "clip3.mp4" in caplog.text


def test_images_are_taken_as_they_arrive_or_are_rewritten_and_keep_their_bytes(queries, tmp_path, caplog):
    shutil.copy(queries[0], tmp_path / "old.jpg")
    with following(tmp_path, caplog) as (_, next_frame):
        first = next_frame()
        (tmp_path / "old.jpg").chmod(0o600)
        for name in ("z.jpg", "old.jpg"):
            shutil.copy(queries[1], tmp_path / "upload.tmp").replace(tmp_path / name)
            assert next_frame().file.name == name
    assert first.content() == queries[0].read_bytes()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif"])
def test_a_file_that_is_written_with_pauses_comes_once_and_whole(queries, tmp_path, caplog, suffix):
    Image.open(queries[0]).save(whole := tmp_path / f".whole{suffix}")
    content = whole.read_bytes()
    with following(tmp_path, caplog) as (_, next_frame), (tmp_path / f"part{suffix}").open("wb", 0) as file:
        for start in range(0, len(content), step := len(content) // 4 + 1):
            time.sleep(0.1)
            file.write(content[start : start + step])
        assert next_frame().content() == content


def test_a_file_that_is_never_finished_comes_in_the_end_and_holds_up_no_other(
    queries, tmp_path, caplog, monkeypatch
):
    (tmp_path / "1.jpg").write_bytes(queries[0].read_bytes()[:2000])
    shutil.copy(queries[0], tmp_path / "2.jpg")
    with following(tmp_path, caplog) as (_, next_frame):
        assert next_frame().file.name == "2.jpg"
        monkeypatch.setattr("edgefsl.video.folders.PATIENCE_SECONDS", 0)
        assert next_frame().file.name == "1.jpg"


def test_old_files_can_be_left_out_and_dated_folders_taken(queries, tmp_path, caplog):
    for folder in ("2027/01", "2027/02", ".trash"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(queries[0], tmp_path / "2027/01/old.jpg")
    with following(tmp_path, caplog, new_only=True, recursive=True) as (feed, next_frame):
        fresh = feed.fresh_frame()
        time.sleep(0.05)  # a file's times are coarse
        shutil.copy(queries[1], tmp_path / ".trash/gone.jpg")
        shutil.copy(queries[1], tmp_path / "2027/02/new.jpg")
        assert next_frame().file == fresh.result(60).file == tmp_path / "2027/02/new.jpg"
    with pytest.raises(InputError, match="--recursive"):
        list(Feed(VideoSource(str(tmp_path), follow=False)).frames())

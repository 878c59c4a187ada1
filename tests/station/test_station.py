import shutil
import threading
from contextlib import closing

import numpy as np
import pytest
from clips import network_camera, pixels_of, write_clip
from parts import RESOLUTION, SIZE, belt, plate, scratched
from PIL import Image
from receivers import wait_until
from stations import Camera, Collector, open_station

from edgefsl.images import NamedImage
from edgefsl.video.sources import VideoSource


def upload(station, image):
    return station.predict(NamedImage("part", image)).result(60)


def test_a_covered_lens_leaves_the_station_not_ready_until_it_is_uncovered(start):
    camera = Camera().show(plate(0))
    station = start(camera)
    camera.show(Image.new("RGB", SIZE, (6, 6, 6)))
    wait_until(lambda: not station.readiness.healthy)
    assert station.readiness.reasons[0].startswith("camera 0: ")
    assert upload(station, plate(0)).verdict == station.trigger().result(60).prediction.verdict == "fault"
    camera.show(plate(0))
    wait_until(lambda: station.readiness.ready)
    assert upload(station, plate(0)).verdict == "pass"


@pytest.mark.parametrize("fault", ["dead", "frozen"])
def test_a_hung_camera_is_announced_and_its_view_has_no_label(start, monkeypatch, fault):
    camera = Camera().show(plate(0))
    station = start(camera)
    assert station.view(0).prediction.label == "good"
    with monkeypatch.context() as patch:
        camera.show(None if fault == "dead" else plate(0), noise=0)
        patch.setattr(f"edgefsl.video.feeds.{fault.upper()}_SECONDS", 0.2)
        wait_until(lambda: station.sent.records("camera"))
        view = station.view(0)
        assert (view.stale, view.prediction, station.readiness.healthy) == (True, None, False)
        assert not station.sent.records("readiness")[-1]["ready"]
        camera.show(plate(0))
    wait_until(lambda: [record["state"] for record in station.sent.records("camera")] == [fault, "ok"])
    wait_until(lambda: station.readiness.ready)


def test_a_loop_that_hangs_or_fails_is_not_healthy(start, monkeypatch):
    camera, release = Camera().show(plate(0)), threading.Event()
    station = start(camera)
    station.on_batch = lambda _: release.wait() and 1 / 0
    camera.show(scratched(20))
    with monkeypatch.context() as patch:
        patch.setattr("edgefsl.video.feeds.DEAD_SECONDS", 0.3)
        wait_until(lambda: "not being looked at" in station.readiness.summary)
    release.set()
    wait_until(lambda: "division by zero" in str(station.sent.records("readiness")[-1]))
    assert not station.readiness.healthy


def test_dropped_frames_give_a_gap_and_the_station_is_not_ready_for_a_while(start, monkeypatch):
    camera = Camera().show(plate(0))
    station = start(camera)

    def fall_behind(_):
        dropped, station.on_batch = station.cameras[0].dropped, lambda _: None
        camera.show(plate(0))
        wait_until(lambda: station.cameras[0].dropped > dropped + 30)

    with monkeypatch.context() as patch:
        patch.setattr("edgefsl.station.tracking.GAP_SECONDS", 0.8)
        station.on_batch = fall_behind
        camera.show(scratched(20))
        wait_until(lambda: any(gap["dropped"] >= 30 for gap in station.sent.records("gap")))
    assert any("slip by" in str(record["reasons"]) for record in station.sent.records("readiness"))
    wait_until(lambda: station.readiness.ready)


def test_an_image_with_one_region_empty_is_a_part_and_an_empty_scene_is_none(start, path, tmp_path):
    def pair(left, right):
        return Image.fromarray(np.hstack([np.asarray(left), np.asarray(right)]))

    path.unlink()
    (folder := tmp_path / "incoming").mkdir()
    station = start(VideoSource(str(folder)))
    with station.changing() as draft:
        draft.configure(normal="good", idle="empty", grid=(2, 1), resolution=RESOLUTION)
        draft.add("empty", pair(belt(0), belt(1)))
        draft.add("good", [pair(plate(seed), plate(seed + 10)) for seed in range(5)])
    pair(belt(2), belt(3)).save(folder / "1.png")
    pair(plate(0), belt(3)).save(folder / "2.png")
    wait_until(lambda: station.sent.records("part"))
    [part] = station.sent.records("part")
    assert (part["file"], part["verdict"], part["count"]) == (str(folder / "2.png"), "fail", 1)


def test_the_frame_that_was_shown_is_kept_for_a_while(start, monkeypatch):
    camera = Camera().show(plate(0))
    station = start(camera)
    first = station.view(0)
    wait_until(lambda: station.view(0).frame.number > first.frame.number + 3)
    assert station.shown(first.id) is first.frame
    monkeypatch.setattr("edgefsl.station.views.MAX_SHOWN_BYTES", 1)
    last = station.view(0)
    assert (station.shown(first.id), station.shown(last.id)) == (None, last.frame)


def test_a_clips_last_part_counts_and_then_the_station_is_not_ready(start, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", [np.asarray(plate(0))] * 8, crf="0", pix_fmt="yuv444p")
    station = start(VideoSource(str(clip)))
    wait_until(lambda: not station.readiness.healthy)
    assert "--loop" in station.readiness.summary
    assert [record["verdict"] for record in station.sent.records("part")] == ["pass"]


def test_an_image_that_arrives_while_nothing_can_judge_it_is_a_fault(start, tmp_path):
    (folder := tmp_path / "incoming").mkdir()
    station = start(VideoSource(str(folder)))
    with station.changing() as draft:
        draft.remove("good")
    plate(0).save(folder / "1.png")
    wait_until(lambda: station.sent.records("part"))
    assert station.sent.records("part")[0]["verdict"] == "fault"


def test_streams_of_one_host_are_numbered(start, path, saved):
    shutil.copy(saved, path)
    with network_camera() as live:
        station = start(live.source, live.source)
        names = [station.view(number).frame.source for number in (0, 1)]
    assert names == [f"{live.source} (1)", f"{live.source} (2)"]


def watched(path, encoder, clip, on_frame=lambda *_: None):
    """The parts of a clip, and the number of frames that were predicted."""
    predicted = []
    with closing(open_station(path, encoder, [VideoSource(str(clip))], keep_trying=False)) as station:
        station.on_batch = predicted.extend
        station.run([sent := Collector()], lambda frame, *_: on_frame(station, frame))
    return sent.records("part"), len(predicted)


def test_an_unchanged_scene_is_predicted_again_only_for_a_new_classifier(saved, encoder, queries, tmp_path):
    def teach(station, frame):
        if frame.number == 10:
            with station.changing() as draft:
                draft.rename("cardboard", "box")

    clip = write_clip(tmp_path / "still.mp4", [pixels_of(queries[0])] * 40, crf="0")
    parts, predicted = watched(shutil.copy(saved, tmp_path / "waste.fsl"), encoder, clip, teach)
    assert ([part["label"] for part in parts], predicted) == (["cardboard", "box"], 2)


def test_uploads_that_wait_for_the_network_are_not_all_decoded(start, monkeypatch):
    monkeypatch.setattr("edgefsl.station.uploads.core_count", lambda: 1)
    monkeypatch.setattr("edgefsl.station.uploads.MAX_HELD_PIXELS", 2 * SIZE[0] * SIZE[1])
    station, release, decoded = start(), threading.Event(), set()

    class Counted(NamedImage):
        def decoded(self, *arguments):
            decoded.add(self.name)
            return super().decoded(*arguments)

    station.on_batch = lambda _: release.wait()
    futures = [station.predict(Counted(str(number), plate(0))) for number in range(6)]
    wait_until(lambda: len(decoded) >= 2)
    station.decoders.submit(int).result()
    seen = len(decoded)
    release.set()
    assert seen == 2
    assert [future.result(60).path for future in futures] == list("012345")

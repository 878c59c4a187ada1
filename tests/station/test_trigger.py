import threading
import time

import pytest
from parts import SIZE, plate, scratched
from PIL import Image
from receivers import wait_until
from stations import Camera

from edgefsl.station.station import NoCamera
from edgefsl.video.feeds import NOISY_FRAMES
from edgefsl.video.frames import utc_now


def test_each_trigger_judges_what_is_there_after_it(start):
    camera = Camera().show(plate(0), noise=0, size=None)
    station = start(Camera("1").show(plate(1)), camera)
    for number, (image, verdict) in enumerate([(scratched(20), "fail"), (plate(0), "pass")] * 3):
        camera.show(image, noise=0, size=None)
        asked = utc_now()
        result = station.trigger(f"part {number}", camera=1, number=number).result(60)
        record = result.to_dict()
        assert (record["verdict"], record["serial"], record["trigger"]) == (verdict, f"part {number}", number)
        assert result.time > asked
    wait_until(lambda: record in station.sent.records("trigger"))
    assert (ids := [message.id for message in station.sent[:]]) == sorted(set(ids))
    with pytest.raises(NoCamera):
        station.trigger(camera=2)


def test_a_camera_that_has_just_hung_gives_a_fault_and_not_its_last_frame(start):
    camera = Camera().show(plate(0))
    station = start(camera, trigger_seconds=0.2)
    camera.show(None)
    result = station.trigger().result(60)
    assert (result.prediction.verdict, result.frame) == ("fault", None)
    assert "no new frame within 0.2 s" in result.prediction.reason


def test_a_camera_that_has_just_frozen_on_a_good_part_gives_a_fault(start):
    camera = Camera().show(plate(0))
    station = start(camera, trigger_seconds=0.5)
    feed = station.cameras[0].feed
    wait_until(lambda: feed.latest.number > NOISY_FRAMES)
    camera.show(plate(0), noise=0)
    frozen = feed.latest.number + 3
    wait_until(lambda: feed.latest.number > frozen)
    result = station.trigger().result(60)
    assert (result.prediction.verdict, result.frame) == ("fault", None)


@pytest.mark.parametrize(("interval", "verdict"), [(0, "fault"), (0.1, "pass")])
def test_a_triggered_camera_with_an_interval_need_not_follow_parts(start, monkeypatch, interval, verdict):
    monkeypatch.setattr("edgefsl.station.tracking.Tracker.blindness", "parts can slip by")
    station = start(Camera(interval=interval).show(plate(0)))
    wait_until(lambda: not station.readiness.ready)
    assert station.trigger().result(60).prediction.verdict == verdict
    monkeypatch.setattr("edgefsl.station.camera.TRIGGERED_SECONDS", 0)
    assert not station.readiness.ready


def test_a_part_that_arrives_on_a_featureless_belt_passes_before_the_frame_loop_sees_it(start):
    camera = Camera().show(Image.new("RGB", SIZE, (6, 6, 6)))
    station = start(camera)
    wait_until(lambda: not station.readiness.ready)
    station.cameras[0].wants = lambda frame: False
    assert station.trigger().result(60).prediction.verdict == "fault"
    camera.show(plate(0))
    result = station.trigger().result(60)
    assert result.prediction.verdict == "pass"
    wait_until(lambda: station.sent[-1] is result)
    assert station.sent[-2].ready


def test_a_closed_station_is_not_ready_and_its_triggers_are_faults(start):
    station = start(Camera().show(plate(0)))
    station.close()
    assert (station.readiness.ready, station.trigger().result(60).prediction.verdict) == (False, "fault")


def test_the_answer_comes_before_the_sinks_and_does_not_wait_for_teaching(start, monkeypatch):
    station, release, logged = start(Camera().show(plate(0))), threading.Event(), []

    def slow_disk(message):
        if getattr(message, "type", None) == "trigger":
            release.wait()
            logged.append(message)

    station.sent.send = slow_disk
    with station.changing():
        result = station.trigger().result(60)
        assert not logged
        release.set()
    wait_until(lambda: logged == [result])


def test_a_plain_classifier_has_no_verdict_but_a_fault(start, path, saved, queries, monkeypatch):
    path.write_bytes(saved.read_bytes())
    station = start(Camera().show(queries[0]))
    prediction = station.trigger().result(60).prediction
    assert (prediction.label, prediction.verdict) == ("cardboard", None)
    monkeypatch.setattr(type(station.fitted), "predict", lambda *_, **__: time.sleep("a while"))
    assert station.trigger().result(60).prediction.verdict == "fault"

import shutil
import threading

import pytest
from parts import plate, scratched
from receivers import wait_until

from edgefsl import Classifier
from edgefsl.images import NamedImage
from edgefsl.station.serving import NotReady


def answer(station, image):
    return station.predict(NamedImage("part", image)).result(60)


def test_the_old_classifier_answers_until_the_new_one_is_on_disk(start, path, encoder, monkeypatch):
    station, saving, may_save = start(), threading.Event(), threading.Event()
    save = Classifier.save
    monkeypatch.setattr(Classifier, "save", lambda *both: (saving.set(), may_save.wait(), save(*both)))

    def teach():
        with station.changing() as draft:
            draft.add("scratch", scratched(20))

    (teacher := threading.Thread(target=teach)).start()
    assert saving.wait(60)
    assert answer(station, scratched(20)).label is None
    may_save.set()
    teacher.join()
    assert answer(station, scratched(20)).label == "scratch"
    assert "scratch" in Classifier.load(path, encoder).classes
    assert [record["revision"] for record in station.sent.records("classifier")] == [0, 1]


def test_a_change_that_cannot_be_saved_is_never_served(start, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    station = start()
    before = station.served
    monkeypatch.setattr(Classifier, "save", full)
    with pytest.raises(OSError, match="No space"), station.changing() as draft:
        draft.add("scratch", scratched(20))
    assert station.served is before
    assert before.classifier.classes == ["good"]


@pytest.mark.parametrize("damage", ["truncated", "empty", "gone", "an image", "another model's"])
def test_a_file_that_does_not_load_makes_every_verdict_a_fault_until_it_does(
    start, path, plates_file, queries, altered_bundle, damage
):
    station = start()
    assert answer(station, plate(0)).verdict == "pass"
    other = path.with_name("other.fsl")
    if damage == "another model's":
        foreign = Classifier(altered_bundle(weights="0" * 64))
        foreign.add("good", plate(0))
        foreign.save(other)
    else:
        contents = {"truncated": path.read_bytes()[:5000], "an image": queries[0].read_bytes()}
        other.write_bytes(contents.get(damage, b""))
    path.unlink() if damage == "gone" else other.replace(path)
    wait_until(lambda: not station.readiness.healthy)
    prediction = answer(station, plate(0))
    assert (prediction.verdict, prediction.status) == ("fault", "review")
    assert "served.fsl" in prediction.reason
    if damage != "gone":
        with pytest.raises(NotReady, match="does not load"), station.changing():
            pass

    shutil.copy(plates_file, other).replace(path)
    wait_until(lambda: len(station.sent.records("readiness")) == 3)
    assert [record["ready"] for record in station.sent.records("readiness")] == [True, False, True]
    assert answer(station, plate(0)).verdict == "pass"


def test_an_untaught_station_is_healthy_and_one_that_lost_its_good_class_is_not(start, path):
    station = start()
    with station.changing() as draft:
        draft.remove("good")
    assert (station.readiness.ready, station.readiness.healthy) == (False, False)
    with pytest.raises(NotReady):
        answer(station, plate(0))

    path.unlink()
    untaught = start(settings={"normal": "good"})
    assert (untaught.readiness.ready, untaught.readiness.healthy) == (False, True)
    with untaught.changing() as draft:
        draft.add("good", [plate(0), plate(1)])
    assert (untaught.readiness.ready, untaught.readiness.healthy) == (False, True)
    assert answer(untaught, plate(0)).verdict == "fault"


def test_the_command_lines_settings_outlast_a_reload(start, path, encoder):
    station, other = start(settings={"false_rejects": 0.2}), Classifier.load(path, encoder)
    other.add("scratch", scratched(20))
    other.save(path)
    wait_until(lambda: "scratch" in station.fitted.support.classes)
    assert station.fitted.support.settings.false_rejects == 0.2

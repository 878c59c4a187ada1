import shutil
import threading

import pytest
from parts import plate
from receivers import wait_until
from stations import Camera

from edgefsl import Classifier
from edgefsl.errors import InputError
from edgefsl.images import NamedImage
from edgefsl.station.serving import NotReady
from edgefsl.video.sources import VideoSource


@pytest.fixture
def folder(plates_file, saved, tmp_path):
    (folder := tmp_path / "recipes").mkdir()
    shutil.copy(plates_file, folder / "01-plates.fsl")
    shutil.copy(saved, folder / "waste.fsl")
    (folder / "3-torn.fsl").write_bytes(saved.read_bytes()[:5000])
    return folder


def test_none_is_served_until_one_is_chosen_and_the_choice_outlasts_a_restart(start, folder, monkeypatch):
    station = start(recipes=folder)
    listed = [(name, number, bool(error)) for name, number, error in station.recipes.list()]
    assert listed == [("01-plates", 1, False), ("3-torn", 3, True), ("waste", None, False)]
    assert (station.readiness.reasons, station.readiness.healthy) == (("no recipe is chosen",), True)
    with monkeypatch.context() as patch:
        patch.delattr(Classifier, "prepare")  # a switch among prepared recipes fits nothing
        assert station.recipes.switch("waste").result(60).name == "waste"
        assert station.recipes.switch(1).result(60).name == "01-plates"
    notices = len(station.sent)
    station.recipes.switch("01-plates").result(60)
    assert (station.readiness.ready, len(station.sent)) == (True, notices)
    assert start(recipes=folder).recipes.current.name == "01-plates"


@pytest.mark.parametrize("wanted", [3, 4, 0, "../served", "", "None", "\ud800"], ids=ascii)
def test_a_failed_switch_never_leaves_the_previous_product(start, folder, wanted):
    station = start(Camera().show(plate(0)), recipes=folder)
    station.recipes.switch(1).result(60)
    with pytest.raises(InputError):
        station.recipes.switch(wanted).result(60)
    for one in (station, start(Camera().show(plate(0)), recipes=folder)):
        assert not one.readiness.healthy
        assert (one.trigger().result(60).prediction.verdict, one.fitted.support.examples) == ("fault", ())
    with pytest.raises(NotReady), station.changing():
        pass
    station.recipes.switch(1).result(60)
    assert station.readiness.ready


def test_a_trigger_during_a_switch_is_a_fault(start, folder, monkeypatch):
    station, may_go_on = start(Camera().show(plate(0)), recipes=folder), threading.Event()
    station.recipes.switch(1).result(60)
    assert station.trigger().result(60).recipe == "01-plates"
    monkeypatch.setattr("os.fsync", lambda _: may_go_on.wait())
    switches = [station.recipes.switch(3), station.recipes.switch("waste")]
    prediction = station.trigger().result(60).prediction
    may_go_on.set()
    assert (prediction.verdict, prediction.label) == ("fault", None)
    assert switches[1].result(60) == station.recipes.current


def test_an_answer_that_a_switch_overtakes_is_a_fault(start, folder, plates_file, tmp_path):
    shutil.copy(plates_file, folder / "2-other.fsl")
    (incoming := tmp_path / "incoming").mkdir()
    station = start(Camera().show(plate(0)), recipes=folder)

    def switch_during(thread, recipe):
        def on_batch(_):
            if thread in threading.current_thread().name:
                station.recipes.switch(recipe).result(60)

        station.on_batch = on_batch

    station.recipes.switch(1).result(60)
    switch_during("trigger", 2)
    trigger = station.trigger().result(60).prediction
    switch_during("batcher", 1)
    upload = station.predict(NamedImage("part", plate(0))).result(60)
    for prediction in trigger, upload:
        assert (prediction.verdict, "the recipe changed" in prediction.reason) == ("fault", True)

    station = start(VideoSource(str(incoming)), recipes=folder)
    switch_during("frame loop", 2)
    plate(0).save(incoming / "1.png")
    wait_until(lambda: station.sent.records("part"))
    assert [(one["recipe"], one["verdict"]) for one in station.sent.records("part")] == [
        ("01-plates", "fault")
    ]


def test_recipes_come_and_go_and_teaching_changes_only_the_chosen_one(start, folder, saved, encoder):
    station = start(recipes=folder)
    shutil.copy(saved, folder / "7-new.fsl")
    station.recipes.switch(7).result(60)
    with station.changing() as draft:
        draft.remove("metal")
    assert "metal" not in Classifier.load(folder / "7-new.fsl", encoder).classes
    assert (folder / "waste.fsl").read_bytes() == saved.read_bytes()

    (folder / "7-new.fsl").rename(folder / "1-new.fsl")
    wait_until(lambda: not station.readiness.healthy)
    with pytest.raises(InputError, match="01-plates and 1-new share a number"):
        station.recipes.switch(1).result(60)

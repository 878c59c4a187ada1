"""A lone class under `reject` is inspected. These tests teach it a second class."""

import pytest
from parts import RESOLUTION, plate, scratched, stained

from edgefsl import Classifier


def taught_in_turn(encoder, classes, in_use):
    classifier = Classifier(encoder, reject=True, resolution=RESOLUTION)
    for label, images in classes.items():
        classifier.add(label, images)
        if in_use:
            classifier.prepare()  # as `enroll` and `serve` do after each change
    return classifier


@pytest.mark.parametrize("teach", ["add", "move"])
def test_a_lone_class_is_still_inspected_once_a_defect_is_taught(encoder, teach, caplog):
    classifier = taught_in_turn(encoder, {"good": map(plate, range(4))}, in_use=True)
    (stain,) = classifier.add("stain" if teach == "add" else "good", stained(30))
    classifier.move(stain.id, "stain")
    assert classifier.normal == classifier.support.settings.normal == "good"
    assert "a defect of good" in caplog.text
    good, untaught, taught = classifier.predict([plate(50), scratched(50), stained(50)])
    assert (good.label, untaught.anomaly > 1, taught.label) == ("good", True, "stain")
    classifier.configure(normal=None)
    assert classifier.predict(plate(50))[0].anomaly is None


@pytest.mark.parametrize("in_use", [True, False])
def test_objects_that_are_taught_in_turn_are_classified(encoder, examples, queries, caplog, in_use):
    at_once = Classifier.from_folder(examples / "support", encoder, reject=True)
    folders = {label: examples / "support" / label for label in at_once.classes}
    in_turn = taught_in_turn(encoder, folders, in_use)
    assert in_turn.normal is None and caplog.text.count("Inspection is off") == 1
    assert [one.label for one in in_turn.predict(queries)] == [one.label for one in at_once.predict(queries)]


def test_classes_that_are_taught_before_any_use_are_classified_however_alike(encoder):
    classes = {"plain": map(plate, range(4)), "marked": map(stained, range(4, 8))}
    assert taught_in_turn(encoder, classes, in_use=False).normal is None


def test_similar_surfaces_are_not_taken_for_defects_of_the_first(encoder, shared_data):
    labels = "scratches", "rolled-in_scale", "pitted_surface"
    images = {label: sorted((shared_data / "neu" / label).iterdir()) for label in labels}
    classifier = taught_in_turn(encoder, {label: paths[:5] for label, paths in images.items()}, in_use=True)
    assert classifier.normal is None
    for label, paths in images.items():
        assert {one.label for one in classifier.predict(paths[10:15], alone=True)} <= {label, None}

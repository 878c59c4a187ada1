import copy

import numpy as np
import pytest
from parts import RESOLUTION, belt, plate, scratched, stained, write_folder

from edgefsl import Classifier
from edgefsl.errors import InputError
from edgefsl.support.merging import reverted


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("line"), good=map(plate, range(100, 112)), bad=[scratched(1)])


@pytest.fixture(scope="module")
def original(encoder, line):
    classifier = Classifier(encoder, normal="good", resolution=RESOLUTION, false_rejects=0.25)
    classifier.add("good", map(plate, range(4)))
    classifier.calibrate(line)
    return classifier


@pytest.fixture
def calibrated(original):
    return copy.copy(original)


def test_it_sets_the_rate_and_lets_a_few_examples_pass_parts(calibrated, line):
    verdicts = [one.verdict for one in calibrated.predict(line / "good")]
    assert calibrated.prepare().calibrated == 12 and 8 <= verdicts.count("pass") <= 11
    calibrated.calibrate(None)
    assert "pass" not in [one.verdict for one in calibrated.predict(line / "good")]


@pytest.mark.parametrize(
    "edit",
    [
        lambda it: it.add("stain", stained(30)),
        lambda it: it.rename("good", "fine"),
        lambda it: ([it.move(one.id, "fine") for one in it.examples], it.configure(normal="fine")),
    ],
)
def test_it_outlasts_edits_and_saving(calibrated, encoder, edit, tmp_path):
    threshold = calibrated.threshold()
    edit(calibrated)
    calibrated.save(tmp_path / "a.fsl")
    loaded = Classifier.load(tmp_path / "a.fsl", encoder)
    assert loaded.prepare().calibrated == 12 and loaded.threshold() == pytest.approx(threshold, rel=0.05)


def test_its_images_are_scored_again_against_new_examples(calibrated, encoder, line):
    calibrated.add("good", map(plate, range(4, 7)))
    fresh = Classifier(encoder, normal="good", resolution=RESOLUTION, false_rejects=0.25)
    fresh.add("good", map(plate, range(7)))
    fresh.calibrate(line / "good")  # needs no labels
    assert calibrated.threshold() == pytest.approx(fresh.threshold(), rel=1e-3)


def test_it_never_widens_the_threshold_of_another_product_with_the_same_label(calibrated, caplog):
    before = calibrated.support
    calibrated.remove("good")
    removed = calibrated.support
    calibrated.add("good", map(belt, range(5)))
    assert not calibrated.prepare().calibrated and "calibration is unused" in caplog.text
    assert calibrated.predict(plate(50))[0].verdict != "pass"
    calibrated.support = reverted(removed, before, removed)
    assert calibrated.prepare().calibrated == 12


def test_another_writers_calibration_is_kept(calibrated, encoder, line, tmp_path):
    calibrated.calibrate(None)
    calibrated.save(path := tmp_path / "a.fsl")
    other = Classifier.load(path, encoder)
    other.calibrate(line)
    other.save(path)
    calibrated.add("stain", stained(30))
    calibrated.save(path)
    assert Classifier.load(path, encoder).prepare().calibrated == 12


def test_too_few_images_are_refused_and_change_nothing(calibrated, tmp_path):
    before = calibrated.support
    with pytest.raises(InputError, match="has 2 images of good that are not examples"):
        calibrated.calibrate(write_folder(tmp_path, good=map(plate, range(6))))
    assert calibrated.support is before


def test_it_sets_the_rate_of_reject_too(classifier, queries, tmp_path):
    for path in queries:
        (folder := tmp_path / path.stem.rstrip("0123456789")).mkdir(exist_ok=True)
        (folder / path.name).symlink_to(path)
    with pytest.raises(InputError, match="no threshold to calibrate"):
        classifier.calibrate(tmp_path)
    classifier.configure(reject=True, false_rejects=0.25)
    classifier.calibrate(tmp_path)
    classifier.rename("glass", "jars")
    rejected = [one.status == "unknown" for one in classifier.predict(queries, alone=True)]
    assert 1 <= np.sum(rejected) <= 4 and classifier.prepare().calibrated == 12

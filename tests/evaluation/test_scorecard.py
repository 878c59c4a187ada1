import pytest
from camera_faults import FAULTS
from PIL import Image

from edgefsl import Classifier
from edgefsl.evaluation.scorecard import score_classifier


def test_a_fault_rejects_a_good_part_and_misses_no_bad_one(examples, encoder, tmp_path):
    cookies = examples / "cookies"
    classifier = Classifier.from_folder(cookies / "support", encoder, normal="good", resolution=224)
    classes = {}
    for label in ("good", "broken"):
        dark = tmp_path / f"{label}.png"
        FAULTS["light off"](Image.open(cookies / f"query/{label}1.jpg")).save(dark)
        classes[label] = [dark]
    record = score_classifier(classifier, classes)[0].record()
    assert (record["faults"], record["missed"], record["falsely_rejected"]) == (2, 0, 1)


@pytest.mark.parametrize(
    ("truth", "figure", "share"),
    [("empty", "falsely_rejected", 0), ("good", "falsely_rejected", 1), ("broken", "missed", 0)],
)
def test_an_empty_scene_is_a_reject_unless_it_is_labelled_so(
    examples, encoder, tmp_path, truth, figure, share
):
    classifier = Classifier.from_folder(
        examples / "cookies/support", encoder, normal="good", resolution=224, find=False
    )
    classifier.add("empty", Image.new("RGB", (320, 240), (90, 90, 90)))
    classifier.configure(idle="empty")
    Image.new("RGB", (320, 240), (91, 91, 91)).save(belt := tmp_path / "belt.png")
    assert score_classifier(classifier, {truth: [belt]})[0].record()[figure] == share

import copy

import numpy as np
import pytest
from parts import RESOLUTION, belt, plate, scratched, stained
from PIL import Image, ImageFilter

from edgefsl import Classifier


@pytest.fixture(scope="module")
def plates(encoder):
    classifier = Classifier(encoder, normal="good", idle="empty", find=False, resolution=RESOLUTION)
    classifier.add("good", map(plate, range(6)))
    classifier.add("stain", stained(30))
    classifier.add("empty", belt(0))
    classifier.prepare()
    return classifier


def test_only_a_good_part_passes(plates):
    good, *others = plates.predict([plate(0), stained(50), scratched(50), belt(1)])
    assert (good.verdict, good.status, good.reason) == ("pass", "ok", None)
    assert [(one.verdict, one.to_dict()["verdict"]) for one in others] == [("fail", "fail")] * 3
    assert (others[0].label, others[2].label) == ("stain", "empty")


@pytest.mark.parametrize(
    "image",
    [
        Image.new("RGB", (240, 160)),
        plate(0).point(lambda value: value // 8),
        plate(0).filter(ImageFilter.GaussianBlur(6)),
        b"junk",
    ],
    ids=["covered", "dark", "blurred", "unreadable"],
)
def test_an_image_that_cannot_be_trusted_is_a_fault_with_a_reason(plates, image):
    [prediction] = plates.predict([image], keep_going=True)
    assert prediction.verdict == "fault" and prediction.status in ("review", "error") and prediction.reason


def test_low_confidence_is_a_fault(plates):
    [prediction] = plates.predict(plate(0), min_confidence=1)
    assert (prediction.verdict, prediction.reason) == ("fault", "the confidence is under 1")


def test_nothing_passes_with_under_five_good_examples(plates, caplog):
    few = copy.copy(plates)
    for example in few.support.of_class("good")[:2]:
        few.remove_example(example.id)
    good, stain = few.predict([few.support.of_class("good")[0], stained(50)])
    assert (good.verdict, good.status, stain.verdict) == ("fault", "review", "fail")
    assert "add 1 more" in good.reason and good.reason in caplog.text


def test_plain_classification_has_no_verdict_and_flags_a_blank_image(classifier, queries):
    images = [queries[0], Image.new("RGB", (64, 64)), b"junk"]
    assert [(one.verdict, one.status) for one in classifier.predict(images, keep_going=True)] == [
        (None, "ok"),
        (None, "review"),
        (None, "error"),
    ]
    assert classifier.predict(images[1], reject=True)[0].status == "unknown"


def thermal(seed, celsius):
    """Hundredths of a kelvin: a background at `celsius`, and a part that is 20 K warmer."""
    frame = np.random.default_rng(seed).normal(27_315 + 100 * celsius, 20, (120, 160))
    frame[40:60, 20 + 10 * seed : 50 + 10 * seed] += 2000
    return frame.astype(np.uint16)


@pytest.mark.parametrize(
    ("celsius", "status"), [(20.5, "ok"), (21.5, "ok"), (24, "review"), (18.5, "review")]
)
def test_a_thermal_frame_that_drifts_out_of_the_band_needs_review(encoder, celsius, status):
    classifier = Classifier(encoder)
    classifier.add("left", [thermal(0, 20), thermal(1, 21)])
    classifier.add("right", [thermal(8, 20), thermal(9, 21)])
    assert classifier.predict(thermal(2, celsius))[0].status == status

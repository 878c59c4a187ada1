import numpy as np
import pytest
from PIL import Image

from edgefsl import Classifier
from edgefsl.errors import ImageError

ROI = (40, 60, 180, 220)


def opened(path, size=(240, 320), mode="RGB"):
    with Image.open(path) as image:
        return image.convert(mode).resize(size)


def rows(predictions):
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


@pytest.fixture
def cropping(examples, encoder):
    return Classifier.from_folder(examples / "support", encoder, roi=ROI)


def test_the_roi_scales_with_the_frame(cropping, queries):
    expected = cropping.encode(queries).pooled
    found = cropping.encode([opened(path, (480, 640)) for path in queries]).pooled
    assert np.sum(found * expected, axis=1).min() > 0.98


def test_a_frame_of_another_shape_is_refused_as_a_query_and_as_an_example(cropping, queries):
    wide = opened(queries[0], (1280, 720))
    for call in cropping.predict, lambda image: cropping.add("new", image):
        with pytest.raises(ImageError, match=r"1280×720.*frames of 240×320"):
            call(wide)


@pytest.mark.parametrize("step", [1, -1])
def test_the_roi_counts_the_pixels_of_most_examples(encoder, queries, step):
    classifier = Classifier(encoder, roi=ROI)
    classifier.add("a", [opened(queries[0], (480, 640)), *queries[1:3]][::step])
    assert classifier.frame_size == (240, 320)
    assert (classifier.support.features.pooled @ encoder.embed(queries[0], roi=ROI).T).max() > 0.98


def test_stored_examples_take_any_roi(classifier, cropping, encoder):
    whole, cropped = classifier.support.features.pooled, cropping.support.features.pooled
    uncropped = Classifier(encoder)
    uncropped.add_examples(cropping.examples)
    classifier.set_roi([2 * number for number in ROI], (480, 640))
    assert uncropped.support.features.pooled == pytest.approx(whole, abs=1e-5)
    assert classifier.support.features.pooled == pytest.approx(cropped, abs=1e-5)


def test_grey_and_colour_are_compared_in_grey(classifier, encoder, queries):
    in_grey = Classifier(encoder)
    for label in classifier.classes:
        in_grey.add(label, [opened(one.name, mode="L") for one in classifier.support.of_class(label)])
    night = [opened(path, mode="L") for path in queries]
    expected = rows(in_grey.predict(night, alone=True))
    mixed = rows(classifier.predict([*night, *queries], alone=True))
    assert mixed[:12] == pytest.approx(expected, abs=0.08)
    assert mixed[12:] == pytest.approx(rows(classifier.predict(queries, alone=True)), abs=1e-5)
    assert rows(in_grey.predict(queries, alone=True)) == pytest.approx(expected, abs=0.08)


def test_being_grey_can_mark_a_class(encoder, queries):
    classifier = Classifier(encoder)
    classifier.add("day", queries[:3])
    classifier.add("night", [opened(path, mode="L") for path in queries[:3]])
    shifted = [np.asarray(opened(queries[0], mode=mode))[9:, 9:] for mode in ("RGB", "L")]
    assert [one.label for one in classifier.predict(shifted, alone=True)] == ["day", "night"]

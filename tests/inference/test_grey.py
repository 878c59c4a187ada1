import numpy as np
import pytest
from PIL import Image

from edgefsl import Classifier


def grey(path):
    return np.asarray(Image.open(path).convert("L").convert("RGB"))


def tinted(frame):
    return (frame * (1, 0.88, 1)).astype(np.uint8)


def noisy(frame):
    return np.random.default_rng(0).normal(frame, 5).clip(0, 255).astype(np.uint8)


def captioned(frame):
    frame = frame.copy()
    frame[8:24, 8:150] = 255, 255, 0
    return frame


def rows(predictions):
    return np.array([list(prediction.probabilities.values()) for prediction in predictions])


@pytest.mark.parametrize("camera", [tinted, noisy, captioned])
def test_a_night_frame_need_not_be_exactly_grey(classifier, queries, camera):
    frames = [camera(grey(path)) for path in queries]
    assert all(one.grey for one in classifier.encode(frames).appearances)
    plain = [Image.fromarray(frame).convert("L") for frame in frames]
    found, expected = (rows(classifier.predict(images, alone=True)) for images in (frames, plain))
    assert found == pytest.approx(expected, abs=0.08)


def test_photos_by_day_keep_their_colour(classifier, queries):
    assert not any(one.grey for one in classifier.encode(queries).appearances)


def test_a_small_coloured_part_on_a_grey_belt_keeps_its_colour(encoder):
    def belt(colour, x):
        frame = np.tile(np.uint8([90, 130]).repeat(20), (224, 5))[..., None].repeat(3, axis=2)
        frame[100:125, x : x + 25] = colour
        return frame

    classifier = Classifier(encoder)
    for label, colour in {"red": (200, 60, 60), "green": (30, 150, 30)}.items():
        classifier.add(label, [belt(colour, x) for x in (20, 70, 120)])
    assert not classifier.encode(belt((200, 60, 60), 90)).appearances[0].grey


def test_a_grey_class_leaves_the_others_their_grey_copies(classifier, encoder, queries):
    static = np.random.default_rng(0).integers(0, 256, (4, 64, 64, 1), np.uint8).repeat(3, axis=3)
    classifier.add("static", static[:3])
    in_grey = Classifier(encoder)
    for example in classifier.examples:
        in_grey.add(example.label, classifier.example_image(example.id).convert("L"))
    night = [*map(grey, queries)]
    expected = rows(in_grey.predict(night, alone=True))
    assert rows(classifier.predict(night, alone=True)) == pytest.approx(expected, abs=0.08)
    assert classifier.predict(static[3])[0].label == "static"

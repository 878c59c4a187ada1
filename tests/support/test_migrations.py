"""The stored files were written by the releases that they name, and must never be rewritten."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from edgefsl import Classifier
from edgefsl.support.storage import read_support, write_support

HERE = Path(__file__).parent


def test_format_1_opens_whole(tmp_path):
    support = read_support(HERE / "format-1.classifier")
    write_support(tmp_path / "again", support)
    for each in (support, read_support(tmp_path / "again")):
        assert (each.model.name, each.settings.roi) == ("mobilenet-small", (1, 0, 3, 2))
        assert each.window == (0, 4095, 3000)
        assert [(one.label, one.decoded().pixels.max()) for one in each.examples] == [("a", 200), ("é", 3000)]
        assert each.unlabelled.shape == (2, 1024)


def test_format_2_opens_whole_and_keeps_its_calibration_as_a_ratio(tmp_path):
    path = shutil.copy(HERE / "format-2.classifier", tmp_path)
    for _ in "as it was", "saved again":
        with Classifier.load(path, HERE.parent / "format-2.bundle.zip", backend="cpu") as classifier:
            settings = classifier.support.settings
            assert (settings.normal, settings.resolution, settings.false_rejects) == ("good", 128, 0.1)
            assert (classifier.roi, classifier.frame_size) == ((4, 0, 40, 32), (48, 32))
            assert [one.verdict for one in classifier.predict(classifier.examples)] == ["pass"] * 3 + ["fail"]
            classifier.save(path)
            classifier.rename("good", "fine")
            calibrated = classifier.threshold()
            classifier.calibrate(None)
            assert calibrated / classifier.threshold() == pytest.approx(0.8466, rel=1e-3)  # as in 0.2.0


def test_format_2_classifies_as_it_did_without_decoding_an_example(encoder, examples, monkeypatch):
    monkeypatch.setattr("edgefsl.support.example.unpack", None)
    classifier = Classifier.load(HERE / "release-0.2.0.classifier", encoder)
    images = [
        Image.open(examples / "query" / name).resize((48, 64)) for name in ("glass314.jpg", "paper159.jpg")
    ]
    predictions = classifier.predict(images, alone=True)
    assert [one.label for one in predictions] == ["paper", "paper"]
    assert [one.confidence for one in predictions] == pytest.approx([0.9422, 0.9764], abs=0.01)
    assert classifier.threshold() == pytest.approx(0.3385, abs=1e-3)


def test_format_3_opens_whole():
    with Classifier.load(
        HERE / "format-3.classifier", HERE.parent / "format-2.bundle.zip", backend="cpu"
    ) as classifier:
        settings = classifier.support.settings
        assert classifier.roi == {"left": (0, 0, 24, 32), "right": (24, 0, 24, 32)}
        assert (settings.normal, settings.idle, settings.expect, settings.ignore) == (
            "good",
            "empty",
            2,
            ((0, 0, 4, 4),),
        )
        assert (len(classifier.examples), classifier.prepare().calibrated) == (7, 10)
        empty, good, stain = (one for one in classifier.examples if one.name == "image 0")
        assert stain.region == (0, 0, 24, 32)
        found = [(one.label, one.verdict, one.count) for one in classifier.predict([good, stain, empty])]
        assert found == [("good", "pass", 2), ("stain", "fail", 2), ("empty", "fail", 0)]

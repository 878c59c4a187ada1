"""`release-0.1.1.classifier` holds two of the shipped examples of glass and two of paper."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgefsl import Classifier
from edgefsl.errors import InputError

FILE = Path(__file__).with_name("release-0.1.1.classifier")


@pytest.fixture
def old(encoder, tmp_path):
    return Classifier.load(shutil.copy(FILE, tmp_path / "old.fsl"), encoder)


@pytest.fixture
def originals(old, examples):
    return [examples / "support" / one.label / Path(one.name).name for one in old.support.examples]


def test_it_opens_with_a_fresh_export_and_its_features_are_todays(old, originals, encoder):
    assert np.sum(old.support.features.pooled * encoder.embed(originals), axis=1).min() > 0.999
    assert [one.label for one in old.predict(originals, reject=True)] == ["glass", "glass", "paper", "paper"]


def test_enrolling_an_original_again_replaces_its_small_copy(old, originals, encoder, tmp_path):
    old.add("glass", originals[:3])
    old.save(tmp_path / "old.fsl")
    saved = Classifier.load(tmp_path / "old.fsl", encoder)
    assert [(one.label, one.reduced is None) for one in saved.examples] == [("glass", True)] * 3 + [
        ("paper", False)
    ]


def test_small_copies_are_never_upscaled_or_cropped(old, encoder):
    model = old.support.model
    larger = replace(old.support, model=replace(model, preprocessing=replace(model.preprocessing, size=448)))
    with pytest.raises(InputError, match="at 224 px, too small for an input of 448 px"):
        larger.adopted(old.support, old.examples)
    with pytest.raises(InputError, match="too small for a roi"):
        Classifier(encoder, roi=(0, 0, 99, 99)).add_examples(old.examples)


def test_a_large_file_decodes_its_examples_only_to_reject(encoder, originals, monkeypatch):
    monkeypatch.setattr("edgefsl.classifier.MAX_DESCRIBED_AT_LOAD", 3)
    with monkeypatch.context() as patch:
        patch.setattr("edgefsl.support.example.unpack", None)
        large = Classifier.load(FILE, encoder)
        assert large.predict(originals[0])[0].label == "glass"
    large.predict(originals[0], reject=True)
    assert large.support.features.thumbnails is not None

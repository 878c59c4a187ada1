"""`release-0.1.1.classifier` holds two of the shipped examples of glass and two of paper."""

import shutil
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
    with pytest.raises(ValueError, match="at 224 px, too small for an input of 448 px"):
        old.examples[0].reduced.check(old.examples[0].decoded(), old.support.settings, 448)
    for regions in {"roi": (0, 0, 99, 99)}, {"grid": (2, 2)}:
        with pytest.raises(InputError, match="too small for a roi"):
            Classifier(encoder, **regions).add_examples(old.examples)

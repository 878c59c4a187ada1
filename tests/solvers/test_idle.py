import numpy as np
import pytest
from PIL import Image


@pytest.mark.parametrize("options", [{"alone": True}, {}, {"solver": "prototype"}])
def test_one_view_of_the_empty_scene_claims_no_other_object(classifier, examples, options):
    belts = np.random.default_rng(0).normal(70, 3, (6, 168, 224, 3)).astype(np.uint8)
    classifier.remove("metal")
    classifier.add("empty", belts[:3])
    classifier.configure(idle="empty")
    cans = [Image.fromarray(belts[0]) for _ in range(5)]
    for image, path in zip(cans, sorted((examples / "support" / "metal").iterdir()), strict=True):
        image.paste(Image.open(path).resize((160, 120)), (32, 24))
    predictions = classifier.predict([*belts[3:], *cans], **options)
    assert [prediction.label == "empty" for prediction in predictions] == [True] * 3 + [False] * 5
    assert all(sum(prediction.probabilities.values()) == pytest.approx(1) for prediction in predictions)
    assert {prediction.status for prediction in classifier.predict(belts[3:], reject=True, **options)} == {
        "ok"
    }

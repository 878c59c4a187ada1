import numpy as np
import pytest
from PIL import Image
from synthetic import deepen

from edgefsl import Classifier
from edgefsl.errors import ImageError
from edgefsl.images import Extent, find_classes, levels_for_examples, read_image

ENCODINGS = {
    "10-bit": lambda grey: deepen(grey, 10),
    "12-bit": lambda grey: deepen(grey, 12),
    "16-bit": lambda grey: deepen(grey, 16),
}


def grey(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L"))


def taught(examples, encoder, convert):
    classifier = Classifier(encoder)
    for label, paths in find_classes(examples / "support").items():
        classifier.add(label, [convert(grey(path)) for path in paths])
    return classifier


def probabilities(classifier, images):
    return np.array(
        [list(one.probabilities.values()) for one in classifier.predict(images, solver="prototype")]
    )


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("deep_support", [True, False])
def test_deep_images_classify_as_their_originals(examples, queries, encoder, encoding, deep_support):
    convert = ENCODINGS[encoding]
    original = taught(examples, encoder, np.asarray)
    expected = probabilities(original, [grey(path) for path in queries])
    deep = taught(examples, encoder, convert) if deep_support else original
    assert probabilities(deep, [convert(grey(path)) for path in queries]) == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(("dim", "bright"), [((0, 3), (1500, 10)), ((29_000, 1), (29_400, 1))])
def test_brightness_can_be_the_signal(queries, encoder, tmp_path, dim, bright):
    def lit(path, offset, gain):
        return offset + gain * grey(path).astype(np.uint16)

    classifier = Classifier(encoder)
    classifier.add("dim", [lit(path, *dim) for path in queries[::2]])  # alone, these would get another scale
    classifier.save(tmp_path / "a.fsl")
    classifier = Classifier.load(tmp_path / "a.fsl", encoder)
    classifier.add("bright", [lit(path, *bright) for path in queries[::2]])
    for label, light in {"dim": dim, "bright": bright}.items():
        labels = [classifier.predict(lit(path, *light)[9:, 9:])[0].label for path in queries[::2]]
        assert labels.count(label) >= 5


def test_a_query_on_another_scale_is_an_error_not_a_white_image(examples, queries, encoder):
    classifier = taught(examples, encoder, ENCODINGS["10-bit"])
    with pytest.raises(ImageError, match="another scale than the examples', 0 to 1023"):
        classifier.predict(deepen(grey(queries[0]), 16))


def test_mixed_depths_keep_their_order(queries, encoder):
    plain = [grey(path) for path in queries[:4]]
    mixed = [deepen(plain[0], 12), plain[1], deepen(plain[2], 12), plain[3]]
    assert np.sum(encoder.embed(mixed) * encoder.embed(plain), axis=1).min() > 0.99


@pytest.mark.parametrize("extent", [(0, 0), (500, 500), (-40, 120), (0.1, 0.8), (1e6, 2e6), (-3, -3)])
def test_any_extent_fits_its_scale(extent):
    black, white, _ = levels_for_examples([Extent(extent[0], *extent)])
    assert black <= extent[0] <= extent[1] <= white
    assert black < white


def test_queries_of_fewer_bits_are_an_error_not_black_images(examples, queries, encoder):
    classifier = taught(examples, encoder, ENCODINGS["16-bit"])
    with pytest.raises(ImageError, match="another scale"):
        classifier.predict(deepen(grey(queries[0]), 12))


def test_a_thermal_scale_survives_dead_pixels_an_8_bit_example_and_a_hot_spot():
    scene = np.random.default_rng(0).integers(29_200, 29_400, (512, 640), np.uint16)
    faulty, hot = scene.copy(), scene.copy()
    faulty[:, 100], faulty[::70, ::70], hot[:80, :80] = 0, 65535, 31_000
    levels = levels_for_examples([read_image(faulty, 224).extent, None])
    assert levels[:2] == pytest.approx((29_150, 29_450), abs=3)
    assert levels.suit(read_image(hot, 224).extent)


def test_8_bit_examples_take_full_range_and_12_bit_queries_at_once(examples, queries, encoder):
    classifier, originals = taught(examples, encoder, np.asarray), [grey(path) for path in queries]
    mixed = [deepen(original, (16, 12)[index % 2]) for index, original in enumerate(originals)]
    assert probabilities(classifier, mixed) == pytest.approx(probabilities(classifier, originals), abs=0.06)

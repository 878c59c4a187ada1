import numpy as np
import pytest
from PIL import Image
from synthetic import deepen

from edgefsl import Classifier
from edgefsl.errors import ImageError
from edgefsl.images import read_image
from edgefsl.images.intensity import IntensityStatistics, choose_window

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
    for folder in (examples / "support").iterdir():
        classifier.add(folder.name, [convert(grey(path)) for path in folder.iterdir()])
    return classifier


def probabilities(classifier, images):
    return np.array(
        [list(one.probabilities.values()) for one in classifier.predict(images, solver="prototype")]
    )


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("wide_support", [True, False])
def test_high_bit_depth_images_classify_as_their_originals(
    examples, queries, encoder, encoding, wide_support
):
    convert = ENCODINGS[encoding]
    original = taught(examples, encoder, np.asarray)
    expected = probabilities(original, [grey(path) for path in queries])
    wide = taught(examples, encoder, convert) if wide_support else original
    assert probabilities(wide, [convert(grey(path)) for path in queries]) == pytest.approx(expected, abs=0.06)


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
def test_any_extent_fits_its_window(extent):
    black, white, _ = choose_window([IntensityStatistics(extent[0], *extent)])
    assert black <= extent[0] <= extent[1] <= white
    assert black < white


@pytest.mark.parametrize(
    "convert",
    [
        ENCODINGS["12-bit"],
        lambda grey: grey.astype(np.uint16),
        lambda grey: Image.fromarray(grey / np.float32(255)),
    ],
)
def test_queries_of_fewer_bits_are_an_error_not_black_images(examples, queries, encoder, convert):
    classifier = taught(examples, encoder, ENCODINGS["16-bit"])
    with pytest.raises(ImageError, match="another scale"):
        classifier.predict(convert(grey(queries[0])))


def thermal(grey, kelvin=0):
    """Hundredths of a kelvin, from 20 to 40 °C."""
    return (29_315 + 100 * kelvin + grey * 7.8).astype(np.uint16)


def test_thermal_queries_outside_the_examples_band_are_refused(examples, queries, encoder):
    classifier, originals = taught(examples, encoder, thermal), [grey(path) for path in queries]
    for kelvin, status in {0: "ok", 1: "ok", 15: "error", -20: "error"}.items():
        predictions = classifier.predict([thermal(one, kelvin) for one in originals], keep_going=True)
        assert {one.status for one in predictions} == {status}
    with pytest.raises(ImageError, match="it has 8 bits"):
        classifier.predict(originals[0])
    with pytest.raises(ImageError, match="flat grey"):
        taught(examples, encoder, np.asarray).predict(thermal(originals[0]) // 2 + 15_000)


def scene(seed, celsius):
    """A room at about 22 °C, with a spot that covers 0.07% of the frame."""
    random = np.random.default_rng(seed)
    frame = random.normal(29_500, 10, (512, 640)) + np.linspace(0, 200, 640)
    x, y = random.integers(200, 300, 2)
    frame[y : y + 15, x : x + 15] = 27_315 + 100 * celsius
    return frame.astype(np.uint16)


def test_a_small_hot_spot_keeps_its_temperature(encoder):
    classifier = Classifier(encoder)
    classifier.add("warm", [scene(seed, 40) for seed in range(4)])
    classifier.add("cold", [scene(seed, 22) for seed in range(4)])
    assert classifier.predict(scene(9, 40))[0].status == "ok"
    assert classifier.predict(scene(9, 120))[0].status == "review"
    assert classifier.predict(scene(9, 120), reject=True)[0].status == "unknown"
    classifier.add("hot", [scene(seed, 120) for seed in range(4)])
    predictions = classifier.predict([scene(seed, (40, 120)[seed % 2]) for seed in range(10, 18)], alone=True)
    assert [(one.label, one.status) for one in predictions] == [("warm", "ok"), ("hot", "ok")] * 4


def test_a_thermal_window_survives_dead_pixels_and_an_8_bit_example():
    faulty = np.random.default_rng(0).integers(29_200, 29_400, (512, 640), np.uint16)
    faulty[:, 100], faulty[::70, ::70] = 0, 65535
    faulty[:5, :5], faulty[9:14, :5] = 0, 65535
    assert choose_window([read_image(faulty).statistics, None])[:2] == pytest.approx((29_150, 29_450), abs=3)


def test_a_query_never_rescales_its_neighbours(examples, queries, encoder):
    classifier, originals = taught(examples, encoder, np.asarray), [grey(path) for path in queries]
    mixed = [deepen(original, (8, 10, 12)[index % 3]) for index, original in enumerate(originals)]
    assert probabilities(classifier, mixed) == pytest.approx(probabilities(classifier, originals), abs=0.06)


def test_dark_examples_tell_the_bit_depth_of_a_dark_query(examples, queries, encoder):
    classifier, dark = (
        taught(examples, encoder, lambda grey: grey // 5),
        [grey(path) // 5 for path in queries],
    )
    assert probabilities(classifier, [deepen(one, 12) for one in dark]) == pytest.approx(
        probabilities(classifier, dark), abs=0.06
    )


def test_8_bit_examples_take_full_range_and_12_bit_queries_at_once(examples, queries, encoder):
    classifier, originals = taught(examples, encoder, np.asarray), [grey(path) for path in queries]
    mixed = [deepen(original, (16, 12)[index % 2]) for index, original in enumerate(originals)]
    assert probabilities(classifier, mixed) == pytest.approx(probabilities(classifier, originals), abs=0.06)

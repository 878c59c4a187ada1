import io
import json
import pickle

import numpy as np
import pytest
from parts import SIZE, anomalies, belt, covers, inspecting, plate, scratched, stained
from PIL import Image, ImageEnhance, ImageFilter

from edgefsl import Classifier, Encoder
from edgefsl.bundle import Bundle, PatchGraph, write_bundle
from edgefsl.errors import BackendError, ImageError, InputError

GOOD = [plate(seed) for seed in range(100, 112)]


@pytest.fixture
def taught(plates):
    plates.add("scratch", [scratched(20 + n, (30 + 60 * n, 20 + 40 * n)) for n in range(3)])
    plates.add("stain", [stained(30 + n, (170 - 60 * n, 30 + 30 * n)) for n in range(3)])
    return plates


@pytest.fixture
def no_learning(monkeypatch):
    return lambda: monkeypatch.setattr("edgefsl.inference.inspecting.learn", pytest.fail)


def test_a_scratch_fails_and_is_boxed_and_a_good_part_passes(plates):
    good, bad = plates.predict([plate(50), scratched(50)])
    assert (good.label, good.status, good.box, good.nearest.label) == ("good", "ok", None, "good")
    assert (bad.label, bad.status) == (None, "unknown")
    assert good.anomaly < 1 < bad.anomaly
    assert 0.5 < good.confidence < 1
    assert covers(bad.box, 162, 52) and bad.box.width * bad.box.height < SIZE[0] * SIZE[1] / 6
    assert bad.heatmap.shape == (10, 14) and bad.heatmap.max() >= bad.anomaly
    assert json.loads(bad.to_json())["box"] == list(bad.box)


def test_the_box_is_in_the_sources_pixels_whatever_the_roi_and_size(encoder):
    size = (400, 300)
    classifier = inspecting(encoder, [plate(seed, size) for seed in range(4)], roi=(150, 120, 240, 160))
    image = scratched(50, (300, 200), size)
    same, larger, outside = classifier.predict(
        [image, image.resize((800, 600)), scratched(50, (40, 40), size)]
    )
    assert covers(same.box, 312, 212) and covers(larger.box, 624, 424)
    assert outside.label == "good"


def test_a_thin_scratch_is_found_anywhere_in_a_1080p_frame(encoder):
    def frame(seed):
        return np.random.default_rng(seed).integers(144, 156, (1080, 1920), np.uint8)

    classifier = inspecting(encoder, map(frame, range(4)), resolution=448)
    assert classifier.predict(frame(9))[0].label == "good"
    for x, y, width, height in [(0, 0, 60, 3), (1917, 1020, 3, 60), (900, 500, 60, 3)]:
        (image := frame(9))[y : y + height, x : x + width] -= 60
        assert covers(classifier.predict(image)[0].box, x + width // 2, y + height // 2)


def test_an_image_has_no_part_in_anothers_answer(plates):
    assert anomalies(plates, [plate(50), *map(scratched, range(4))])[0] == pytest.approx(
        anomalies(plates, plate(50))[0], 1e-4
    )


def compressed(image):
    image.save(stream := io.BytesIO(), "JPEG", quality=50)
    return stream.getvalue()


@pytest.mark.parametrize(
    "alter",
    [
        compressed,
        lambda image: ImageEnhance.Brightness(image).enhance(1.1),
        lambda image: image.filter(ImageFilter.GaussianBlur(0.6)),
        lambda image: np.roll(image, (3, 5), (0, 1)),
    ],
)
def test_good_parts_still_pass_from_a_worse_camera(plates, alter):
    assert sum(anomaly > 1 for anomaly in anomalies(plates, map(alter, GOOD))) <= 2
    assert anomalies(plates, [alter(scratched(50))])[0] > 1


def test_a_covered_lens_or_another_object_fails(plates, queries):
    others = [Image.new("RGB", SIZE, "black"), Image.new("RGB", SIZE, "white"), belt(0), *queries[:4]]
    assert min(anomalies(plates, others)) > 1
    assert plates.predict(others[1])[0].box == (0, 0, *SIZE)


def test_taught_defects_are_named_and_never_lower_an_anomaly(learnt, taught, queries):
    images = [plate(50), scratched(51, (90, 100)), stained(52, (120, 20))]
    predictions = taught.predict(images)
    assert [prediction.label for prediction in predictions] == ["good", "scratch", "stain"]
    assert [prediction.nearest.label for prediction in predictions] == ["good", "scratch", "stain"]
    assert all(sum(prediction.probabilities.values()) == pytest.approx(1) for prediction in predictions)
    assert np.all(np.array(anomalies(taught, images)) >= np.array(anomalies(learnt, images)) - 1e-4)
    assert taught.predict(queries[0])[0].label in ("scratch", "stain")
    assert taught.predict(queries[0], reject=True)[0].status == "unknown"


def test_with_reject_a_defect_that_is_like_no_taught_one_is_unknown(plates):
    plates.add("stain", [stained(30 + n, (170 - 60 * n, 30 + 30 * n)) for n in range(3)])
    images = [stained(50), scratched(50)]
    assert [prediction.label for prediction in plates.predict(images)] == ["stain", "stain"]
    assert [prediction.label for prediction in plates.predict(images, reject=True)] == ["stain", None]


def test_teaching_defects_fails_no_more_good_parts(learnt, taught):
    assert anomalies(taught, GOOD) == pytest.approx(anomalies(learnt, GOOD))


def test_a_taught_defect_fails_even_if_it_is_too_faint_to_fail_untaught(plates):
    faint = Image.blend(plate(50), stained(50), 0.02)
    assert plates.predict(faint)[0].verdict == "pass"
    plates.add("stain", faint)
    assert plates.predict(faint)[0].label == "stain"


def test_each_defect_gets_a_box(plates):
    image = stained(50, (20, 110))
    image.paste(stained(50, (180, 20)).crop((120, 0, *SIZE)), (120, 0))
    lower, upper = sorted(plates.predict(image)[0].boxes)
    assert covers(lower, 33, 123) and covers(upper, 193, 33)


def test_examples_are_scored_as_if_they_were_held_out(taught):
    found = taught.held_out_anomalies()
    assert all((found[example.id] > 1) == (example.label != "good") for example in taught.examples)


def test_the_idle_class_is_never_a_defect(plates):
    plates.add("empty", map(belt, range(3)))
    plates.configure(idle="empty")
    empty, good, bad = plates.predict([belt(9), plate(50), scratched(50)])
    assert (empty.label, empty.anomaly, good.label, bad.status) == ("empty", None, "good", "unknown")


def test_a_lone_class_with_reject_is_inspected(encoder):
    classifier = inspecting(encoder, map(plate, range(6)), normal=None)
    assert classifier.normal is None
    assert [one.status for one in classifier.predict([plate(50), scratched(50)], reject=True)] == [
        "ok",
        "unknown",
    ]
    classifier.configure(reject=True)
    assert classifier.normal == "good"


def test_the_rate_moves_the_threshold_without_learning_again(plates, no_learning):
    no_learning()
    before, threshold = anomalies(plates, plate(50))[0], plates.threshold()
    expected = before * threshold / plates.threshold(0.4)
    plates.configure(false_rejects=0.4)
    assert before < anomalies(plates, plate(50))[0] == pytest.approx(expected, 1e-4)


def test_a_saved_file_gives_the_same_answers_without_learning_again(taught, encoder, tmp_path, no_learning):
    no_learning()  # not for new defects either
    images = [plate(50), stained(51)]
    expected = anomalies(taught, images)
    taught.save(tmp_path / "a.fsl")
    for twin in (Classifier.load(tmp_path / "a.fsl", encoder), pickle.loads(pickle.dumps(taught))):
        assert twin.normal == "good" and anomalies(twin, images) == pytest.approx(expected, 1e-4)


@pytest.mark.parametrize(
    "change",
    [
        lambda classifier: classifier.add("good", [scratched(20), scratched(21)]),
        lambda classifier: classifier.configure(resolution=128),
        lambda classifier: classifier.set_roi((0, 60, 140, 100)),
    ],
)
def test_the_bank_follows_every_change(plates, change):
    (before,) = anomalies(plates, scratched(50))
    change(plates)
    assert anomalies(plates, scratched(50))[0] != pytest.approx(before, 0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"false_rejects": 5}, "false_rejects must be from"),
        ({"false_rejects": float("nan")}, "false_rejects must be from"),
        ({"resolution": 10**6}, "resolution must be from"),
        ({"normal": " "}, "not blank"),
        ({"idle": "Good"}, "cannot be both"),
    ],
)
def test_bad_settings_are_refused(plates, settings, message):
    with pytest.raises(InputError, match=message):
        plates.configure(**settings)


def test_bad_requests_are_refused(plates):
    with pytest.raises(InputError, match="takes no solver options"):
        plates.predict(plate(50), solver="prototype")
    with pytest.raises(ImageError):
        plates.predict([b"junk"])
    for reject in (False, True):
        assert [
            one.status for one in plates.predict([b"junk", plate(50)], keep_going=True, reject=reject)
        ] == ["error", "ok"]
    plates.configure(normal="fine")
    with pytest.raises(InputError, match="fine has no examples: the classes are good"):
        plates.predict(plate(50))


def test_a_format_1_bundle_says_how_to_inspect(format_1_bundle, caplog):
    with Encoder(format_1_bundle, "cpu") as encoder:
        with pytest.raises(InputError, match=r"format 1.*edgefsl export"):
            Classifier(encoder, normal="good")
        classifier = inspecting(encoder, map(plate, range(4)), normal=None, reject=True)
        good, other = classifier.predict([plate(50), belt(0)])
    assert (good.anomaly, good.label, other.status) == (None, "good", "unknown")
    assert 0.5 < good.confidence < 0.99
    assert caplog.text.count("Inspection is off") == 1


def test_a_patch_graph_that_gives_wrong_answers_is_refused(bundle_path, tmp_path):
    bundle = Bundle(bundle_path)
    inputs, outputs = bundle.patch_probe()
    wrong = outputs | {"distances": outputs["distances"][::-1]}
    patches = PatchGraph(bundle.patch_layout, {"fp32": bundle.graph("fp32", "patches")}, inputs, wrong)
    pooled = {"fp32": bundle.graph("fp32")}
    write_bundle(
        path := tmp_path / "a.bundle",
        bundle.manifest,
        pooled,
        bundle.probe_pixels,
        bundle.probe_features,
        patches,
    )
    with Encoder(path, "cpu") as encoder, pytest.raises(BackendError, match="for distances, gives wrong"):
        inspecting(encoder, plate(0)).prepare()

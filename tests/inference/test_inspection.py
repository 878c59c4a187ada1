import copy
import io
import json
import pickle

import numpy as np
import pytest
from edgefsl.inference.patch_encoder import PatchEncoder
from parts import RESOLUTION, SIZE, belt, plate, scratched, screw, stained, write_folder
from PIL import Image, ImageEnhance, ImageFilter

from edgefsl import Classifier, Encoder
from edgefsl.bundle import Bundle, PatchGraph, write_bundle
from edgefsl.errors import BackendError, ImageError, InputError

GOOD = [plate(seed) for seed in range(100, 112)]


def inspecting(encoder, examples, **settings):
    classifier = Classifier(encoder, **{"normal": "good", "resolution": RESOLUTION, **settings})
    classifier.add("good", examples)
    return classifier


@pytest.fixture(scope="module")
def learnt(encoder):
    classifier = inspecting(encoder, map(plate, range(6)))
    classifier.prepare()
    return classifier


@pytest.fixture
def plates(learnt):
    return copy.copy(learnt)


@pytest.fixture
def taught(plates):
    plates.add("scratch", [scratched(20 + n, (30 + 60 * n, 20 + 40 * n)) for n in range(3)])
    plates.add("stain", [stained(30 + n, (170 - 60 * n, 30 + 30 * n)) for n in range(3)])
    return plates


@pytest.fixture
def no_learning(monkeypatch):
    return lambda: monkeypatch.setattr(PatchEncoder, "learn", None)


def anomalies(classifier, images):
    return [prediction.anomaly for prediction in classifier.predict(images)]


def covers(box, x, y):
    return box.x <= x <= box.x + box.width and box.y <= y <= box.y + box.height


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


def test_examples_are_scored_as_if_they_were_held_out(taught):
    found = taught.held_out_anomalies()
    assert all((found[example.id] > 1) == (example.label != "good") for example in taught.examples)


def test_the_idle_class_is_never_a_defect(plates):
    plates.add("empty", map(belt, range(3)))
    plates.configure(idle="empty")
    empty, good, bad = plates.predict([belt(9), plate(50), scratched(50)])
    assert (empty.label, empty.anomaly, good.label, bad.status) == ("empty", None, "good", "unknown")


def test_references_are_turned_only_if_the_examples_are(encoder):
    upright = inspecting(encoder, [screw(angle) for angle in (-2, -1, 0, 1, 2)])
    scattered = inspecting(encoder, [screw(angle) for angle in (0, 50, 130, 190, 280)])
    turned = [screw(angle) for angle in (95, 235, 320)]
    assert min(anomalies(upright, turned)) > 1 > max(anomalies(scattered, turned))


def test_one_example_is_enough(encoder):
    good, bad = anomalies(inspecting(encoder, plate(0)), [plate(50), stained(50)])
    assert good < 1 < bad


def test_a_lone_class_with_reject_is_inspected(encoder):
    classifier = inspecting(encoder, map(plate, range(4)), normal=None)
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
        lambda classifier: classifier.add("good", scratched(50)),
        lambda classifier: classifier.configure(resolution=128),
        lambda classifier: classifier.set_roi((0, 60, 140, 100)),
    ],
)
def test_the_bank_follows_every_change(plates, change):
    (before,) = anomalies(plates, scratched(50))
    change(plates)
    assert anomalies(plates, scratched(50))[0] != pytest.approx(before, 0.02)


def test_a_calibration_sets_the_rate_until_the_examples_change(plates, encoder, tmp_path, caplog):
    folder = write_folder(tmp_path / "data", good=[plate(0), *GOOD], scratch=[scratched(50)])
    plates.configure(false_rejects=0.25)
    plates.calibrate(folder)
    plates.save(tmp_path / "a.fsl")
    loaded = Classifier.load(tmp_path / "a.fsl", encoder)
    assert sum(anomaly > 1 for anomaly in anomalies(loaded, GOOD)) == 2  # the 10th of 12 is the threshold
    assert len(loaded.support.derived["calibration"].arrays["scores"]) == len(GOOD)
    loaded.add("good", plate(7))
    loaded.prepare()
    assert "calibration" not in loaded.support.derived and "calibration is left out" in caplog.text
    with pytest.raises(InputError, match="has 1 images of good that are not examples"):
        plates.calibrate(write_folder(tmp_path / "few", good=[plate(0), plate(60)]))


def test_another_writers_calibration_is_kept(plates, encoder, tmp_path):
    plates.save(path := tmp_path / "a.fsl")
    other = Classifier.load(path, encoder)
    other.calibrate(write_folder(tmp_path / "data", good=GOOD))
    other.save(path)
    plates.save(path)
    assert Classifier.load(path, encoder).threshold() == other.threshold()


def test_the_rate_and_calibration_work_for_reject_too(classifier, queries, tmp_path):
    assert classifier.threshold(0.3) < classifier.threshold() < classifier.threshold(0.01)
    known = {
        label: [Image.open(path) for path in queries if label in path.name] for label in classifier.classes
    }
    folder = write_folder(tmp_path / "data", **known, plate=GOOD)
    with pytest.raises(InputError, match="no threshold to calibrate"):
        classifier.calibrate(folder)
    classifier.configure(reject=True, false_rejects=0.25)
    classifier.calibrate(folder)
    assert [one.status for one in classifier.predict(queries, alone=True)].count("unknown") == 2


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


def test_copies_of_the_good_examples_do_not_lower_the_threshold(encoder, examples):
    def as_jpeg(path):
        Image.open(path).save(stream := io.BytesIO(), "JPEG", quality=90)
        return stream.getvalue()

    originals = sorted((examples / "cookies/support/good").iterdir())[:6]
    alone, doubled = (
        inspecting(encoder, good) for good in (originals, [*originals, *map(as_jpeg, originals)])
    )
    assert len(doubled.examples) == 12 and len(doubled.held_out_anomalies()) == 6
    assert doubled.threshold() == pytest.approx(alone.threshold(), rel=0.1)


@pytest.mark.parametrize("part", ["plate", "cookie"])
def test_frames_of_one_part_count_as_one_example(encoder, examples, caplog, part):
    cookies = [Image.open(path) for path in sorted((examples / "cookies/support/good").iterdir())]
    first, *others = GOOD if part == "plate" else cookies
    noise = np.random.default_rng(0).normal(0, 1.5, (5, first.height, first.width, 1))
    classifier = inspecting(encoder, (np.asarray(first) + noise).clip(0, 255).astype(np.uint8))
    assert sum(anomaly > 1 for anomaly in anomalies(classifier, others)) <= 1
    assert anomalies(classifier, stained(50))[0] > 1
    assert classifier.threshold() == pytest.approx(inspecting(encoder, first).threshold(), rel=0.3)
    assert caplog.text.count("5 examples of good seem to show one part") == 1


def test_plain_parts_with_one_outline_are_different_parts(encoder, caplog):
    def on_dark_ground(seed):
        grain = np.random.default_rng(seed).normal(150, 5, (24, 24)).astype(np.uint8)
        frame = Image.new("L", (320, 240), 40)
        frame.paste(Image.fromarray(grain).resize((200, 200)), (60, 20))
        return frame

    classifier = inspecting(encoder, list(map(on_dark_ground, range(6))))
    assert classifier.threshold() < inspecting(encoder, on_dark_ground(0)).threshold() / 1.5
    assert "one part" not in caplog.text

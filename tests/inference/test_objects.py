"""Regions, grids, found objects and counts, through the classifier."""

import numpy as np
import pytest
from parts import RESOLUTION, belt, plate, scratched, stained
from PIL import Image, ImageDraw

from edgefsl import Classifier
from edgefsl.errors import ImageError, InputError

PLACES = [(60, 60), (400, 200), (250, 90)]


def side_by_side(*images):
    return Image.fromarray(np.hstack([np.asarray(image) for image in images]))


def table(*shapes, seed=0):
    """A plain scene, with a red disc or a blue square at each of the first places."""
    noise = np.random.default_rng(seed).normal(120, 3, (360, 640, 1)).astype(np.uint8)
    image = Image.fromarray(noise.repeat(3, axis=2) + np.uint8([10, 5, 0]))
    drawing = ImageDraw.Draw(image)
    for shape, (x, y) in zip(shapes, PLACES[seed % 3 :] + PLACES, strict=False):
        draw = drawing.ellipse if shape == "disc" else drawing.rectangle
        draw((x, y, x + 90, y + 90), "#c02020" if shape == "disc" else "#2040c0", "black", 4)
    return image


@pytest.fixture
def shapes(encoder):
    classifier = Classifier(encoder, idle="empty")
    classifier.add("empty", table())
    for shape in "disc", "square":
        classifier.add(shape, [table(shape, seed=seed) for seed in (1, 2)])
    return classifier


def test_each_object_gets_an_answer_and_a_region(shapes):
    both, empty = shapes.predict([table("square", "disc", seed=3), table(seed=4)])
    found = sorted(both.objects, key=lambda one: one.region.x)
    assert [one.label for one in found] == ["square", "disc"] and both.count == 2
    for one, (x, y) in zip(found, PLACES, strict=False):
        assert one.region.overlap(type(one.region)(x, y, 90, 90)) > 0.4
    assert both.to_dict()["objects"][0]["region"] == list(both.objects[0].region)
    assert (empty.label, empty.objects, empty.count, empty.verdict) == ("empty", (), 0, None)
    shapes.configure(find=False)
    assert shapes.predict(table("disc"))[0].count is None


@pytest.mark.parametrize(
    ("expect", "verdict", "reason"),
    [
        (2, "pass", None),
        (3, "fail", "the count is 2, not 3"),
        ({"Disc": 1, "square": 1}, "pass", None),
        ({"disc": 2}, "fail", "the count of disc is 1, not 2"),
    ],
)
def test_an_expected_count_gives_a_verdict(shapes, expect, verdict, reason):
    shapes.configure(expect=expect)
    [prediction] = shapes.predict(table("square", "disc", seed=3))
    assert (prediction.verdict, prediction.reason) == (verdict, reason)


def test_a_covered_lens_is_no_count_of_nothing(shapes):
    shapes.configure(expect=0)
    assert [one.verdict for one in shapes.predict([table(seed=4), Image.new("RGB", (640, 360))])] == [
        "pass",
        "fault",
    ]


def test_a_count_needs_something_to_count(classifier, queries):
    classifier.configure(expect=1)
    with pytest.raises(InputError, match="nothing to count"):
        classifier.predict(queries)


def test_a_new_example_must_show_one_object_but_a_stored_one_is_never_dropped(shapes):
    crowded = table("disc", "disc", seed=3)
    for image, message in (crowded, "shows 2 objects"), (table(seed=5), "shows no objects"):
        with pytest.raises(ImageError, match=message):
            shapes.add("disc", image)
    shapes.configure(find=False)
    shapes.add("disc", crowded)
    shapes.configure(find=True)
    assert len(shapes.support.of_class("disc")) == 3 and shapes.predict(crowded)[0].count == 2


def test_a_close_up_is_used_whole(shapes):
    close_up = table("disc").crop((50, 50, 160, 160))
    [example] = shapes.add("disc", close_up)
    [prediction] = shapes.predict(close_up)
    assert (prediction.nearest.id, prediction.region) == (example.id, (0, 0, 110, 110))


def test_objects_can_be_taught_one_by_one_from_an_empty_scene_alone(encoder, tmp_path):
    classifier, frame = Classifier(encoder, idle="empty"), table("square", "disc", seed=3)
    classifier.add("empty", table())
    unknown = sorted(classifier.predict(frame)[0].objects, key=lambda one: one.region.x)
    assert [one.status for one in unknown] == ["unknown"] * 2
    for label, one in zip(["square", "disc"], unknown, strict=True):
        classifier.add_object(label, frame, one.region)
    classifier.save(tmp_path / "a.fsl")
    loaded = Classifier.load(tmp_path / "a.fsl", encoder)
    assert [one.label for one in loaded.predict([table("disc", seed=1), table("square", seed=2)])] == [
        "disc",
        "square",
    ]


def test_a_grids_cells_share_a_bank_and_the_worst_answers_for_the_image(encoder):
    classifier = Classifier(encoder, normal="good", grid=(2, 1), resolution=RESOLUTION)
    classifier.add("good", [side_by_side(plate(seed), plate(seed + 10)) for seed in range(5)])
    classifier.add("stain", side_by_side(plate(30), stained(31)))
    [prediction] = classifier.predict(side_by_side(stained(50), plate(0)))
    assert [(one.name, one.verdict) for one in prediction.objects] == [("r1c1", "fail"), ("r1c2", "pass")]
    assert (prediction.label, prediction.verdict, prediction.region) == ("stain", "fail", (0, 0, 240, 160))
    [inspector] = classifier.prepare().inspectors.values()
    assert [row.info.name for row in inspector.defects] == ["r1c2"]


def test_each_named_region_has_its_own_bank(encoder):
    regions = {"plate": (0, 0, 240, 160), "belt": (240, 0, 240, 160)}
    classifier = Classifier(encoder, normal="good", roi=regions, resolution=RESOLUTION)
    classifier.add("good", [side_by_side(plate(seed), belt(seed)) for seed in range(5)])
    images = [
        side_by_side(plate(0), belt(0)),
        side_by_side(belt(0), plate(0)),
        side_by_side(scratched(0), belt(0)),
    ]
    right, swapped, scratch = classifier.predict(images)
    assert (right.verdict, swapped.verdict, classifier.roi) == ("pass", "fail", regions)
    assert (scratch.name, [one.verdict for one in scratch.objects]) == ("plate", ["fail", "pass"])


def test_an_empty_region_fails_unless_the_count_allows_it(encoder):
    classifier = Classifier(encoder, normal="good", idle="empty", grid=(2, 1), resolution=RESOLUTION)
    classifier.add("good", [side_by_side(plate(seed), plate(seed + 10)) for seed in range(5)])
    classifier.add("empty", side_by_side(belt(0), belt(1)))
    half = side_by_side(plate(0), belt(2))
    assert [(one.verdict, one.count) for one in classifier.predict(half)] == [("fail", 1)]
    classifier.configure(expect=1)
    assert classifier.predict(half)[0].verdict == "pass"


def test_an_ignored_area_changes_nothing(encoder):
    classifier = Classifier(encoder, normal="good", ignore=[(140, 30, 50, 50)], resolution=RESOLUTION)
    classifier.add("good", map(plate, range(5)))
    plain, ignored, seen = classifier.predict([plate(50), scratched(50), scratched(50, at=(40, 100))])
    assert ignored.anomaly == plain.anomaly and seen.verdict == "fail"


def test_a_frame_of_another_shape_cannot_be_counted(shapes):
    shapes.configure(expect=1)
    [prediction] = shapes.predict([table().crop((0, 0, 480, 360))], keep_going=True)
    assert prediction.verdict == "fault" and "the empty scene is 640×360" in prediction.reason


def test_regions_cannot_be_counted_without_an_empty_scene(classifier, queries):
    classifier.configure(grid=(2, 1), expect=2, idle="misspelt")
    with pytest.raises(InputError, match="nothing to count"):
        classifier.predict(queries)


def test_a_good_trays_empty_pocket_is_no_good_part_and_a_covered_one_is_not_empty(encoder, caplog):
    classifier = Classifier(
        encoder, normal="good", idle="empty", grid=(2, 1), expect=1, resolution=RESOLUTION
    )
    classifier.add("good", [side_by_side(plate(seed), belt(seed)) for seed in range(5)])
    classifier.add("empty", side_by_side(belt(8), belt(9)))
    trays = [(plate(0), belt(7)), (belt(6), belt(7)), (plate(0), belt(7).point(lambda value: value // 4))]
    verdicts = [one.verdict for one in classifier.predict([side_by_side(*tray) for tray in trays])]
    assert verdicts[:2] == ["pass", "fail"] and verdicts[2] != "pass" and "r1c2 of" in caplog.text


def test_the_cells_of_one_image_count_as_one_example(encoder):
    classifier = Classifier(encoder, normal="good", grid=(3, 2), resolution=128)
    classifier.add("good", plate(0))
    assert "add 4 more" in classifier.prepare().doubt


def test_nothing_that_is_wholly_ignored_gets_an_answer(classifier, queries):
    with pytest.raises(InputError, match="all of 0,0,240,320 is ignored"):
        classifier.configure(ignore=np.array([(0, 0, 240, 320)]))
    classifier.configure(grid=(2, 1), ignore=[(0, 0, 120, 320)])
    assert [one.name for one in classifier.predict(queries[0])[0].objects] == ["r1c2"]


def test_an_ignored_area_does_not_sway_the_intensity_window(encoder):
    frames = np.random.default_rng(0).integers(3000, 3400, (2, 64, 64), np.uint16)
    frames[:, :16, :16] = 60_000
    classifier = Classifier(encoder, ignore=[(0, 0, 16, 16)])
    classifier.add("a", list(frames))
    assert classifier.support.window.white < 4000


def test_an_object_must_be_one_of_the_regions(classifier, queries):
    classifier.configure(grid=(2, 1))
    with pytest.raises(ImageError, match="none of the regions"):
        classifier.add_object("glass", queries[0], (0, 0, 20, 20))


def test_the_empty_scene_is_taught_only_by_whole_frames(shapes):
    with pytest.raises(ImageError, match="whole frame"):
        shapes.add_object("empty", table("disc"), (60, 60, 90, 90))

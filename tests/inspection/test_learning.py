import numpy as np
import pytest
from parts import RESOLUTION, anomalies, inspecting, plate, scratched, screw, stained
from PIL import Image, ImageChops

from edgefsl.images import DecodedImage
from edgefsl.inspection import learning
from edgefsl.inspection.references import References
from edgefsl.locating.crop import Crop


@pytest.fixture
def learn(encoder):
    def run(images):
        crops = [Crop.whole(DecodedImage.of(image)) for image in images]
        return learning.learn(encoder.patches, crops, [], RESOLUTION, progress=False)

    return run


def tinted(seed, colour):
    image = plate(seed)
    image.paste(ImageChops.multiply(image, Image.new("RGB", image.size, colour)).crop((0, 0, 120, 160)))
    return image


def test_an_outlier_is_named_and_leaves_no_trace(learnt, plates, photo):
    queries = [plate(50), stained(50)]
    plates.add("good", [stained(20), photo])
    assert anomalies(plates, queries) == pytest.approx(anomalies(learnt, queries))
    added = {example.id for example in plates.examples} - {example.id for example in learnt.examples}
    assert set(plates.prepare().left_out) == added


def test_a_second_example_like_an_outlier_brings_it_in(plates):
    plates.add("good", [stained(20), stained(21)])
    assert not plates.prepare().left_out
    assert plates.predict(stained(50))[0].verdict == "pass"


def test_a_lone_kind_among_other_kinds_is_no_outlier(learn):
    red, green = ([tinted(seed + n, colour) for n in range(4)] for seed, colour in [(0, "red"), (4, "lime")])
    assert learn([*red, *green, tinted(9, "yellow")]).outliers == []
    assert learn([*red, *(tinted(n, "red") for n in range(4, 8)), tinted(9, "yellow")]).outliers == [8]


def test_beyond_the_sample_only_examples_that_add_something_are_kept(learn, monkeypatch):
    monkeypatch.setattr(learning, "MAX_SAMPLE", 8)
    references = learn([stained(0), *map(plate, range(1, 20)), stained(20), scratched(21)])
    assert references.sampled == 8 and len(references.rows) <= 12
    assert {0, 20} <= set(references.rows) and 21 in references.outliers
    assert References.from_arrays(references.to_arrays()).rows == references.rows


def test_frames_of_one_part_give_a_tight_threshold_and_a_warning(encoder, learnt):
    noise = np.random.default_rng(0).normal(0, 1.5, (6, 160, 240, 1))
    frames = inspecting(encoder, (np.asarray(plate(0)) + noise).clip(0, 255).astype(np.uint8))
    assert frames.threshold() < learnt.threshold()
    assert "frames of one part" in frames.prepare().notes[0] and not learnt.prepare().notes


def test_a_slight_change_of_region_moves_the_anomalies_slightly(encoder, examples):
    good, query = (sorted((examples / "cookies" / folder).iterdir()) for folder in ("support/good", "query"))
    width, height = np.subtract(Image.open(good[0]).size, 8).tolist()
    one, other = (anomalies(inspecting(encoder, good, roi=(x, x, width, height)), query) for x in (0, 4))
    assert one == pytest.approx(other, rel=0.2)


def test_nearly_identical_pills_miss_no_defect(encoder, shared_data):
    good, *defects = sorted(
        (shared_data / "inspection/pills").iterdir(), key=lambda path: path.name != "good"
    )
    pills = inspecting(encoder, sorted(good.iterdir())[:10], resolution=448)
    assert min(anomalies(pills, sorted(defects[0].iterdir())[:10])) > 1


def test_parts_without_an_outline_get_turned_copies_only_if_their_angles_differ(learn):
    def stripes(degrees):
        lines = np.tile(np.arange(400) // 6 % 2 * 120 + 60, (400, 1)).astype(np.uint8)
        return Image.fromarray(lines).rotate(degrees, Image.Resampling.BICUBIC).crop((100, 100, 300, 300))

    assert learn(map(stripes, (-2, -1, 0, 1, 2))).search.places is not None
    assert learn(map(stripes, (0, 45, 90, 130, 160))).search.places is None
    assert learn(map(screw, (0, 50, 130, 190, 280))).search.places is not None  # aligned instead

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.belts import Belt
from edgefsl.images import DecodedImage, Region
from edgefsl.inspection.bank import Bank, Normalisation
from edgefsl.locating.background import raw_features
from edgefsl.locating.crop import Crop
from edgefsl.locating.finding import Finder

SIZE = 640, 360
BELT = Belt(SIZE, SIZE)


def crop_of(image, gain=1.0):
    return Crop.whole(DecodedImage.of((np.asarray(image) * gain).clip(0, 255).astype(np.uint8)))


def pasted(scene, photo, regions):
    scene = scene.copy()
    for region in regions:
        scene.paste(photo.resize(region[2:]), region[:2])
    return scene


@pytest.fixture(scope="module")
def graph(encoder):
    return encoder.patches


@pytest.fixture(scope="module")
def on_belt(graph):
    return Finder.learn(graph, [crop_of(BELT.empty())], 448)


@pytest.fixture(scope="module")
def clutter(examples):
    scene = Image.new("RGB", SIZE)
    for index, path in enumerate(sorted((examples / "support").glob("*/*"))):
        scene.paste(Image.open(path).resize((128, 90)), (index % 5 * 128, index // 5 * 90))
    return scene


@pytest.fixture(scope="module")
def in_clutter(graph, clutter):
    return Finder.learn(graph, [crop_of(clutter)], 448)


@pytest.fixture(scope="module")
def cookie(examples):
    return Image.open(min((examples / "cookies" / "query").iterdir())).convert("RGB")


@pytest.mark.parametrize("gain", [0.5, 0.7, 1, 1.3, 1.6])
def test_light_shadows_shake_and_a_moving_belt_are_no_objects(graph, on_belt, in_clutter, clutter, gain):
    shade = Image.new("RGB", SIZE, "white")
    ImageDraw.Draw(shade).ellipse((100, 50, 380, 300), (160, 160, 160))
    light = np.asarray(shade.filter(ImageFilter.GaussianBlur(12))) * (gain / 255)
    assert on_belt.find(graph, crop_of(BELT.empty(555), light)) == []
    assert in_clutter.find(graph, crop_of(clutter.crop((4, 3, *SIZE)), light[3:, 4:])) == []


@pytest.mark.parametrize("gain", [0.6, 1, 1.4])
def test_close_parts_are_apart_and_tightly_boxed(graph, on_belt, photo, gain):
    regions = [Region(left, 90, 170, 170) for left in (40, 230, 420)]
    crops = on_belt.find(graph, crop_of(pasted(BELT.empty(200), photo, regions), gain))
    assert [crop.region.overlap(region) > 0.9 for crop, region in zip(crops, regions, strict=True)] == [
        True
    ] * 3
    assert not any(crop.cut_off for crop in crops)
    assert all(crop.mask.mean() > 0.9 for crop in crops)


def test_an_object_a_tenth_as_wide_as_a_cluttered_frame_is_found(graph, in_clutter, clutter, cookie):
    region = Region(300, 150, 64, 64)
    [crop] = in_clutter.find(graph, crop_of(pasted(clutter, cookie, [region]), 0.8))
    assert crop.region.overlap(region) > 0.5


@pytest.mark.parametrize("region", [Region(0, 0, *SIZE), Region(0, 100, 150, 150), Region(60, 20, 520, 320)])
def test_a_large_object_is_one_and_is_cut_off_only_at_the_edge(graph, on_belt, photo, region):
    [crop] = on_belt.find(graph, crop_of(pasted(BELT.empty(90), photo, [region])))
    assert crop.region.overlap(region) > 0.9
    assert crop.cut_off == (region.x == 0)


def test_regions_count_the_sources_pixels_when_only_a_part_of_it_is_searched(graph, on_belt, photo):
    image = pasted(Image.new("RGB", (900, 500)), BELT.empty(), [Region(200, 100, *SIZE)])
    region = Region(400, 200, 150, 150)
    [crop] = on_belt.find(graph, crop_of(pasted(image, photo, [region])).at(Region(200, 100, *SIZE)))
    assert crop.region.overlap(region) > 0.9


def test_what_any_empty_example_shows_is_no_object(graph, on_belt, cookie):
    frames = [crop_of(BELT.empty(50 * index)) for index in range(8)]
    frames[3] = marked = crop_of(pasted(BELT.empty(), cookie, [Region(300, 150, 80, 80)]))
    assert len(on_belt.find(graph, marked)) == 1
    assert Finder.learn(graph, frames, 448).find(graph, marked) == []


@pytest.mark.parametrize("value", [0, 255])
def test_a_blank_scene_can_be_the_empty_one(graph, cookie, value):
    blank = Image.new("RGB", (200, 200), (value,) * 3)
    finder = Finder.learn(graph, [crop_of(blank)], 224)
    assert finder.find(graph, crop_of(blank)) == []
    assert len(finder.find(graph, crop_of(pasted(blank, cookie, [Region(50, 50, 90, 90)])))) == 1


def test_raw_features_are_what_the_graph_centres_and_scales(graph, photo):
    pixels, width = np.asarray(photo.resize((192, 128))), sum(graph.layout.channels)
    raw, scales = raw_features(graph, pixels), np.sign(np.arange(width))
    found = graph.run(pixels, Bank.empty(Normalisation(np.zeros(width), scales)).inputs, "patches", "moments")
    centred = (raw - found["moments"][0]) * scales
    assert np.allclose(centred / np.linalg.norm(centred, axis=2, keepdims=True), found["patches"], atol=1e-3)
    assert np.allclose(np.square(raw).mean(axis=(0, 1))[1:], found["moments"][1, 1:], rtol=0.02)


def test_a_plain_part_with_the_belts_own_texture_is_found(graph, on_belt):
    region = Region(200, 60, 240, 240)
    bright = BELT.empty(300).crop((0, 0, 240, 240)).point(lambda value: value + 110)
    [crop] = on_belt.find(graph, crop_of(pasted(BELT.empty(), bright, [region])))
    assert crop.region.overlap(region) > 0.9


def test_it_finds_the_same_once_stored_and_refuses_damage(graph, on_belt, photo):
    arrays, frame = on_belt.to_arrays(), crop_of(pasted(BELT.empty(), photo, [Region(99, 99, 99, 99)]))
    [stored], [fresh] = Finder.from_arrays(arrays).find(graph, frame), on_belt.find(graph, frame)
    assert stored.region == fresh.region
    for name in arrays:
        with pytest.raises(ValueError):
            Finder.from_arrays(arrays | {name: np.zeros(2)})

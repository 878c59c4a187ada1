from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parts import anomalies, covers, inspecting, plate, screw
from PIL import Image, ImageChops, ImageDraw

from edgefsl.images import DecodedImage, Region
from edgefsl.locating.alignment import Alignment
from edgefsl.locating.crop import Crop

SQUARE, ANGLES = (200, 200), (0, 50, 130, 190, 240, 280)


def whole(image):
    return Crop.whole(DecodedImage.of(image))


def chip(degrees):
    """A square part, which only its mark can orient."""
    image = Image.new("RGB", SQUARE, "white")
    ImageDraw.Draw(image).rectangle([55, 55, 145, 145], "#303060")
    ImageDraw.Draw(image).rectangle([65, 65, 95, 85], "yellow")
    return image.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white")


def belt_with(*places):
    """Chips on a plain belt."""
    frame = Image.new("RGB", (480, 270), "#d0d0c0")
    for place in places:
        frame.paste(chip(0).crop((55, 55, 146, 146)), place)
    return frame


@pytest.fixture(scope="module", params=[lambda degrees: screw(degrees, SQUARE), chip])
def aligned(request):
    return request.param, Alignment.learn([whole(request.param(angle)) for angle in ANGLES], None)


@given(degrees=st.integers(0, 359), x=st.integers(-20, 20), y=st.integers(-20, 20))
def test_a_part_in_any_pose_gives_the_same_pixels(aligned, degrees, x, y):
    part, alignment = aligned
    images = part(0), ImageChops.offset(part(degrees), x, y)
    upright, moved = (alignment.place(whole(image), (64, 64)).pixels.astype(float) for image in images)
    assert np.corrcoef(upright.ravel(), moved.ravel())[0, 1] > 0.8


def test_parts_that_keep_their_pose_or_have_no_ground_are_not_aligned():
    assert Alignment.learn([whole(screw(angle)) for angle in (-2, -1, 0, 1, 2)], None) is None
    assert Alignment.learn([whole(plate(seed)) for seed in range(5)], None) is None


def test_a_found_objects_window_does_not_jitter_with_its_region():
    def found(x, y, width, height):
        return replace(
            whole(belt_with((100, 80))), region=Region(x, y, width, height), mask=np.ones((4, 4), bool)
        )

    alignment = Alignment.learn([found(95, 75, 100, 100)], whole(belt_with()))
    tight, loose = (
        alignment.place(crop, (64, 64)) for crop in (found(99, 79, 93, 93), found(80, 70, 130, 115))
    )
    assert tight.window == pytest.approx(loose.window, abs=1)


@pytest.mark.parametrize("angles", [(-2, -1, 0, 1, 2), (-20, -10, 0, 10, 20)])
def test_an_angle_far_outside_the_examples_fails(encoder, angles):
    screws = inspecting(encoder, [screw(angle, SQUARE) for angle in angles])
    assert min(anomalies(screws, [screw(angle, SQUARE) for angle in (90, 180, 300)])) > 1


def test_a_turned_part_passes_and_its_defect_is_boxed_in_the_source(encoder):
    screws = inspecting(encoder, [screw(angle, SQUARE) for angle in ANGLES])
    assert max(anomalies(screws, [screw(angle, SQUARE) for angle in (95, 215, 320)])) < 1
    ImageDraw.Draw(damaged := screw(90, SQUARE)).rectangle([85, 55, 115, 80], 200)
    [prediction] = screws.predict(damaged)
    assert prediction.verdict == "fail" and covers(prediction.box, 100, 68)


def test_a_second_part_or_none_fails(encoder):
    screws = inspecting(encoder, [screw(angle, SQUARE) for angle in ANGLES])
    two = ImageChops.darker(screw(0, SQUARE), ImageChops.offset(screw(0, SQUARE), 0, 70))
    assert min(anomalies(screws, [two, Image.new("L", SQUARE, 200)])) > 1


@pytest.mark.parametrize("taught_from", ["frames", "close-ups"])
def test_a_found_part_passes_anywhere_unless_it_is_merged_or_cut_off(encoder, taught_from):
    frames = [belt_with((60 + 61 * n, 40 + 17 * n)) for n in range(5)]
    close_ups = [belt_with((100, 80)).crop((80 - n, 60 - n, 210 + n, 190 + n)) for n in range(5)]
    chips = inspecting(
        encoder, frames if taught_from == "frames" else close_ups, idle="empty", resolution=256
    )
    chips.add("empty", belt_with())
    scenes = [belt_with((333, 150)), belt_with((100, 80), (190, 80)), belt_with((-8, 80))]
    assert [prediction.verdict for prediction in chips.predict(scenes)] == ["pass", "fail", "fail"]

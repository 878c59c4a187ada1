import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from edgefsl.images import Framing, Region, read_image


def noise(height, width, channels):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8).squeeze()


@given(
    height=st.integers(5, 700),
    width=st.integers(5, 700),
    channels=st.sampled_from([1, 3, 4]),
    side=st.sampled_from([16, 50, 224]),
)
@example(height=1080, width=1920, channels=3, side=224)
@example(height=1923, width=1081, channels=1, side=224)
def test_an_array_gives_the_very_pixels_of_its_image(height, width, channels, side):
    frame = noise(height, width, channels)
    assert read_image(frame).downscaled(side) == read_image(Image.fromarray(frame)).downscaled(side)


@pytest.mark.parametrize("roi", [None, Region(30, 200, 500, 260)])
def test_a_bgr_frame_gives_the_very_pixels_of_its_image(roi):
    frame, framing = noise(480, 640, 3)[..., ::-1], Framing(roi)
    assert framing.read(frame).downscaled(224) == framing.read(Image.fromarray(frame)).downscaled(224)

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from edgefsl.errors import ImageError
from edgefsl.images import Region, read_image


@pytest.fixture(autouse=True)
def idle_cores(monkeypatch):
    monkeypatch.setattr("edgefsl.images.resize.cores_are_idle", lambda: True)


def noise(height, width, channels):
    return np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8).squeeze()


@settings(max_examples=150)
@given(
    height=st.integers(5, 700),
    width=st.integers(5, 700),
    channels=st.sampled_from([1, 3, 4]),
    side=st.sampled_from([None, 16, 50, 224]),
)
@example(height=480, width=640, channels=3, side=224)
@example(height=1080, width=1920, channels=3, side=224)
@example(height=1923, width=1081, channels=1, side=224)
@example(height=4000, width=300, channels=3, side=224)
def test_an_array_gives_the_very_pixels_of_its_image(height, width, channels, side):
    frame = noise(height, width, channels)
    found, expected = read_image(frame, side), read_image(Image.fromarray(frame), side)
    assert np.array_equal(found.samples, expected.samples)
    assert found.aspect == expected.aspect


@pytest.mark.parametrize("roi", [None, Region(30, 200, 500, 260)])
def test_a_bgr_frame_gives_the_very_pixels_of_its_image(roi):
    frame = noise(480, 640, 3)[..., ::-1]
    expected = read_image(Image.fromarray(frame), 224, roi)
    assert np.array_equal(read_image(frame, 224, roi).samples, expected.samples)


def test_a_roi_below_a_frame_is_refused_with_the_frames_size():
    with pytest.raises(ImageError, match="outside its 640×480"):
        read_image(noise(480, 640, 3), 224, Region(0, 400, 100, 100))


def test_a_large_frame_gives_the_same_pixels_while_the_cores_are_busy(monkeypatch):
    monkeypatch.setattr("edgefsl.images.resize.cores_are_idle", lambda: False)
    frame = noise(2160, 3840, 3)
    assert np.array_equal(read_image(frame, 224).samples, read_image(Image.fromarray(frame), 224).samples)

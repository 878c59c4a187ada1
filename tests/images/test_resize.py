import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from edgefsl.images import Framing, Region, resize

sides = st.integers(1, 700)


@pytest.fixture(params=["with OpenCV", "without"])
def machine(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(resize, "opencv", lambda: None)
    else:
        pytest.importorskip("cv2")


def noise(width, height, channels=3):
    """Of a range that the filter's overshoot never leaves, since Pillow clips between its two passes."""
    return np.random.default_rng(0).integers(48, 208, (height, width, channels), np.uint8)


def as_image(samples):
    return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)


def by_pillow(samples, size):
    return np.atleast_3d(as_image(samples).resize(size, Image.Resampling.BICUBIC, reducing_gap=2)).astype(int)


@given(source=st.tuples(sides, sides), size=st.tuples(sides, sides), channels=st.sampled_from([1, 3]))
@example(source=(1001, 777), size=(50, 61), channels=3)
@example(source=(1300, 1200), size=(1100, 1000), channels=3)
def test_an_image_gets_pillows_pixels(source, size, channels):
    samples = noise(*source, channels)
    assert np.abs(resize.resize(as_image(samples), size) - by_pillow(samples, size)).max() <= 1


@pytest.mark.parametrize("source", [(224, 224), (640, 480), (1280, 960), (1920, 600), (2048, 2048)])
@pytest.mark.parametrize("form", ["grey", "RGB", "BGR"])
def test_a_frame_gets_pillows_pixels(machine, source, form):
    frame = noise(*source, 1 if form == "grey" else 3)[..., :: -1 if form == "BGR" else 1]
    difference = resize.resize(frame, (224, 224)) - by_pillow(frame, (224, 224))
    assert np.abs(difference).max() <= 2
    assert abs(difference.mean()) < 0.1


@pytest.mark.parametrize("source", [(1280, 720), (1920, 1080), (1080, 1920), (3840, 2160)])
@pytest.mark.parametrize("form", ["grey", "RGB", "BGR"])
def test_a_wide_frame_is_as_bright_and_as_sharp_as_by_pillow(machine, source, form):
    detailed = as_image(noise(150, 150, 1 if form == "grey" else 3)).resize(source, Image.Resampling.BICUBIC)
    frame = np.atleast_3d(detailed)[..., :: -1 if form == "BGR" else 1]
    ours, pillows = resize.resize(frame, (224, 224)), by_pillow(frame, (224, 224))
    assert np.abs(ours - pillows).mean() < 1
    assert ours.mean() == pytest.approx(pillows.mean(), abs=0.15)
    assert ours.std() == pytest.approx(pillows.std(), rel=0.005)


@pytest.mark.parametrize(
    "view",
    [np.fliplr, np.flipud, np.rot90, lambda frame: frame[3:1003, 5:1205], lambda frame: frame[..., 1:2]],
)
def test_any_view_of_a_frame_is_resized_as_its_copy(machine, view):
    frame = view(noise(1920, 1080)[..., ::-1])
    assert np.array_equal(resize.resize(frame, (224, 224)), resize.resize(frame.copy(), (224, 224)))


@pytest.mark.parametrize("shade", [0, 1, 128, 255])
def test_a_flat_frame_keeps_its_value(machine, shade):
    assert (resize.resize(np.full((2160, 3840, 3), shade, np.uint8), (224, 224)) == shade).all()


@pytest.mark.parametrize("roi", [None, Region(31, 201, 1501, 1003)])
def test_a_frame_of_an_odd_size_has_the_features_of_its_image(machine, encoder, photo, roi):
    image = photo.resize((2593, 1945))
    frame = np.ascontiguousarray(np.asarray(image)[..., ::-1])[..., ::-1]
    assert np.prod(encoder.embed([frame, image], roi=roi), axis=0).sum() > 0.999
    assert Framing(roi).read(frame).size == Framing(roi).read(image).size

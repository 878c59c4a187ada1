import numpy as np
import pytest
from camera_faults import FAULTS, HARMLESS, appearance_of, blurred, captioned, exposed
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edgefsl.images import Region
from edgefsl.images.intensity import IntensityWindow
from edgefsl.locating.image_check import Appearance, ImageCheck


@pytest.fixture(scope="module")
def cookies(examples):
    """Good examples, and queries that are good or broken."""
    folders = (examples / "cookies/support/good", examples / "cookies/query")
    return [[Image.open(path).convert("RGB") for path in sorted(folder.iterdir())] for folder in folders]


def flaw(examples, image, strict=True, **fields):
    check = ImageCheck([appearance_of(one, **fields) for one in examples], fields.get("window"), strict)
    return check.flaw(appearance_of(image, **fields))


def plain(colour, noise=3):
    return exposed(Image.new("RGB", (320, 240), colour), noise=noise)


@pytest.mark.parametrize("change", [lambda image: image, *HARMLESS.values()], ids=["as it is", *HARMLESS])
def test_ordinary_changes_and_defects_are_left_alone(cookies, change):
    good, queries = cookies
    assert [flaw(good[:3], change(query)) for query in queries[::3]] == [None, None]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        *((name, "lens covered") for name in FAULTS if name.startswith("covered")),
        ("light off", "light off"),
        ("glare", "glare"),
        ("veiling glare", "glare"),
        ("blur of 1%", "out of focus"),
    ],
)
def test_a_camera_fault_is_named(cookies, fault, cause):
    good, queries = cookies
    assert cause in flaw(good[:3], FAULTS[fault](queries[-1])).reason


def test_classification_flags_only_blank_images(cookies):
    good, queries = cookies
    found = {name: flaw(good[:3], fault(queries[-1]), strict=False) for name, fault in FAULTS.items()}
    assert [name for name in found if found[name]] == [name for name in FAULTS if name.startswith("covered")]
    assert all(one.foreign for one in found.values() if one)


def test_an_empty_belt_among_the_examples_excuses_no_blurred_part(cookies):
    good, queries = cookies
    examples = [*good[:3], belt := plain((120, 120, 120))]
    assert flaw(examples, belt) is None
    assert "focus" in flaw(examples, blurred(queries[-1], 0.01)).reason


def test_the_edges_of_ignored_areas_hide_no_blur(cookies):
    good, queries = cookies
    width, height = good[0].size
    bars = tuple(Region(x * width // 8, y * height // 8, 9, 9) for x in range(8) for y in range(8))
    assert flaw(good[:3], queries[-1], ignored=bars) is None
    assert "focus" in flaw(good[:3], blurred(queries[-1], 0.01), ignored=bars).reason


@pytest.mark.parametrize(
    ("example", "query", "is_flagged"),
    [
        ((9, 9, 9), (0, 0, 0), False),
        ((25, 25, 25), (0, 0, 0), True),  # a dark scene is not a covered lens
        ((60, 72, 88), (69, 81, 97), False),
        ((60, 72, 88), (60, 60, 60), True),  # nor is blue water a grey frame
    ],
)
def test_a_blank_image_is_flagged_unless_an_example_is_like_it(example, query, is_flagged):
    assert bool(flaw([plain(example, 0)], captioned(plain(query, 0)), strict=False)) == is_flagged


def test_a_vignette_is_no_contrast(photo):
    radii = np.square(np.indices((224, 224)) - 111.5).sum(axis=0)
    assert flaw([photo], exposed(np.full((224, 224, 3), 150), offset=-radii[..., None] / 400), strict=False)


def test_thermal_images_are_compared_with_the_examples_band():
    def scene(shift=0, spot=0):
        values = np.tile(np.linspace(29_000, 29_400, 320), (240, 1)) + shift
        values[100:110, 100:110] += spot
        return values.astype(np.uint16)[..., None]

    window = IntensityWindow(28_900, 29_500, 29_400)
    found = [
        flaw([scene()], one, False, window=window) for one in (scene(5), scene(60), scene(-60), scene(0, 900))
    ]
    assert found[0] is None
    assert "higher" in found[1].reason and "lower" in found[2].reason
    assert [one.foreign for one in found[1:]] == [False, False, True]


@given(seed=st.integers(0, 999), side=st.integers(1, 60), top=st.integers(1, 256))
def test_an_example_always_passes_its_own_check_once_saved(seed, side, top):
    pixels = np.random.default_rng(seed).integers(0, top, (side, side, 3), np.uint8)
    appearance = appearance_of(pixels)
    saved = Appearance.from_row(np.array(appearance, np.float32))
    assert ImageCheck([saved], None, strict=True).flaw(appearance) is None

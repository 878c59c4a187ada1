import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.video.changes import SceneCounter, Sketch
from edgefsl.video.frames import ArrayFrame

RANDOM = np.random.default_rng(0)
NOISY = RANDOM.normal(100, 3, (2, 720, 1280)).astype(np.uint8)


def sketch(pixels):
    return Sketch(ArrayFrame(number=0, pixels=pixels))


def test_noise_is_no_change():
    assert sketch(NOISY[0]).matches(sketch(NOISY[1]))


@given(st.integers(0, 720 - 16), st.integers(0, 1280 - 16))
def test_a_small_faint_part_anywhere_is_a_change(top, left):
    changed = NOISY[1].copy()
    changed[top : top + 16, left : left + 16] += 30
    assert not sketch(NOISY[0]).matches(sketch(changed))


def test_frames_that_cannot_be_compared_count_as_changed():
    assert not sketch(NOISY[0]).matches(sketch(NOISY[0, :480]))
    for pixels in (NOISY[0].astype(np.uint16), NOISY[0, :3, :3]):
        assert not sketch(pixels).matches(sketch(pixels))


def test_a_part_that_came_and_went_is_a_change():
    scenes = SceneCounter()
    frames = [ArrayFrame(number=0, pixels=pixels) for pixels in (NOISY[0], NOISY[1], NOISY[0] // 2, NOISY[0])]
    for frame in frames:
        scenes.mark(frame)
    assert [frame.is_unchanged_since(frames[0]) for frame in frames] == [True, True, False, False]

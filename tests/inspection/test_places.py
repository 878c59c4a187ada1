import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parts import anomalies, covers, inspecting, tray

from edgefsl.inspection.places import PLACE_SIZE, Places


def unit_patches(seed, *shape):
    patches = np.random.default_rng(seed).normal(size=(*shape, 6)).astype(np.float32)
    return patches / np.linalg.norm(patches, axis=-1, keepdims=True)


@given(seed=st.integers(0, 2**32 - 1), rows=st.integers(1, 5), columns=st.integers(1, 5))
def test_each_patch_gets_the_nearest_within_one_cell(seed, rows, columns):
    query, *good = unit_patches(seed, 4, rows, columns)
    mean = np.full(6, 0.1, np.float32)
    places = Places.of(mean, np.eye(6, dtype=np.float32), list(enumerate(good)))
    distances, nearest = places.search(query, without=[0])
    for y, x in np.ndindex(rows, columns):
        within = np.array(good)[1:, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        assert distances[y, x] == pytest.approx(np.square(within - query[y, x]).sum(axis=3).min(), abs=5e-3)
    assert np.square(nearest + mean - query).sum(axis=2) == pytest.approx(distances, abs=5e-3)


def test_a_cell_keeps_a_rare_patch_among_any_number_of_examples():
    good = np.repeat(unit_patches(0, 1, 2, 2), 50, axis=0) + 0.01 * unit_patches(1, 50, 2, 2)
    good[41, 1, 0] *= -1
    places = Places.of(np.zeros(6), np.eye(6), list(enumerate(good)))
    assert places.owners.shape == (2, 2, PLACE_SIZE) and 41 in places.owners[1, 0]


def test_a_missing_piece_fails_and_is_boxed(encoder):
    trays = inspecting(encoder, map(tray, range(8)), resolution=256)
    assert sum(anomaly > 1 for anomaly in anomalies(trays, map(tray, range(20, 30)))) <= 1
    for number, prediction in enumerate(trays.predict([tray(40 + n, missing=n) for n in range(8)])):
        assert prediction.verdict == "fail"
        assert covers(prediction.box, 40 + number % 4 * 80, 40 + number // 4 * 80)


def test_a_missing_bottle_fails_in_real_footage(encoder, shared_data):
    av = pytest.importorskip("av")
    good, missing = (0, 45, 90, 150, 420, 450, 870, 900, 1110, 1140), (270, 750, 570, 990, 1020)
    with av.open(shared_data / "video/bottles.mp4") as clip:
        numbered = enumerate(clip.decode(video=0))
        frames = {n: frame.to_image() for n, frame in numbered if n in (*good, *missing, 435)}
    bottles = inspecting(encoder, [frames[n] for n in good], resolution=448)
    whole, *others = anomalies(bottles, [frames[n] for n in (435, *missing)])
    assert whole < 1 < min(others)

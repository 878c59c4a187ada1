import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.solvers.calibration import calibrated_threshold

SEEDS, COUNTS, RATES = st.integers(0, 2**32 - 1), st.integers(10, 200), st.floats(0.001, 0.49)


@pytest.mark.parametrize(("count", "rate"), [(40, 0.05), (200, 0.01), (20, 0.25)])
def test_good_images_give_about_the_rate_that_is_asked_for(count, rate):
    random = np.random.default_rng(0)
    thresholds = np.array([calibrated_threshold(random.normal(size=count), rate) for _ in range(300)])
    assert np.mean(random.normal(size=(5000, 1)) > thresholds) == pytest.approx(rate, rel=0.3)


@given(seed=SEEDS, count=COUNTS, rate=RATES)
def test_a_tenth_of_bad_images_are_rejected(seed, count, rate):
    scores = np.random.default_rng(seed).normal(size=count)
    scores[: count // 10] += 20
    assert calibrated_threshold(scores, rate) < 8


@given(seed=SEEDS, count=COUNTS, rate=RATES)
def test_a_higher_rate_never_raises_the_threshold(seed, count, rate):
    scores = np.random.default_rng(seed).exponential(size=count)
    assert calibrated_threshold(scores, rate) >= calibrated_threshold(scores, rate + 0.01) - 1e-2

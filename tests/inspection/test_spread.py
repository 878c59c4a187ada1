from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.inspection.matches import Matches
from edgefsl.inspection.spread import Spread


def matches(scores):
    return Matches(scores, scores / 2, *[np.zeros(len(scores))] * 5)


@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_ten_examples_give_about_the_rate_that_is_asked_for(rate):
    draws = np.random.default_rng(0).normal(0, 0.2, (300, 2, 10))
    thresholds = [Spread.of(*map(matches, draw)).threshold(rate) for draw in draws]
    assert np.mean([1 - NormalDist(0, 0.2).cdf(one) for one in thresholds]) == pytest.approx(rate, abs=0.03)


@given(seed=st.integers(0, 2**32 - 1))
def test_one_example_moves_the_threshold_gradually_and_never_far(seed):
    others = np.random.default_rng(seed).normal(0, 0.15, 9)
    sets = [matches(np.append(others, score)) for score in np.append(np.arange(0, 1, 0.005), 3)]
    thresholds = [Spread.of(good, good).threshold(0.05) for good in sets]
    assert np.abs(np.diff(thresholds[:-1])).max() < 0.03 and np.ptp(thresholds) < 0.35


def test_the_threshold_allows_for_degraded_copies():
    scores = np.random.default_rng(0).normal(0, 0.05, 10)
    good, degraded = matches(scores), matches(scores + 0.4)
    assert Spread.of(good, good).threshold(0.05) < 0.3 < degraded.scores.max()
    assert Spread.of(good, degraded).threshold(0.05) > degraded.scores.max()

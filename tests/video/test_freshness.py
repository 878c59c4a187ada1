import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.video.freshness import Freshness

PERIOD = 0.04
TAKEN = np.arange(1, 400) * PERIOD


def arrivals(stall, read_seconds):
    """When a reader has each frame, if it stops once and each read takes it some time."""
    times = [0.0]
    for number, (taken, seconds) in enumerate(zip(TAKEN, read_seconds, strict=True)):
        times.append(max(times[-1] + stall * (number == 100), taken) + seconds)
    return times[1:]


def bounds(times, stamps):
    freshness = Freshness()
    return np.array(
        [freshness.taken_after(time, 0, stamp) for time, stamp in zip(times, stamps, strict=True)]
    )


@given(st.floats(0, 5), st.integers(0, 100), st.booleans())
def test_no_frame_is_said_to_be_newer_than_it_is(stall, seed, has_timestamps):
    # With timestamps, also on a processor so busy that half the reads wait for a core.
    is_held_up = np.random.default_rng(seed).random(len(TAKEN)) < (0.5 if has_timestamps else 0)
    times = arrivals(stall, 0.002 + 0.02 * is_held_up)
    after = bounds(times, TAKEN if has_timestamps else [None] * len(TAKEN))
    assert (after <= TAKEN).all()
    assert after[-1] > TAKEN[-3]


@pytest.mark.parametrize("rate", [0.5, 0.9999, 1.0001, 2])
def test_a_source_whose_clock_is_wrong_still_gives_fresh_frames(rate):
    assert (bounds(TAKEN, rate * TAKEN)[30:] > TAKEN[28:-2]).all()


def test_frames_that_were_lost_in_a_stall_are_not_waited_for():
    times = np.delete(TAKEN, range(100, 200))
    assert bounds(times, [None] * len(times))[103] == times[102]


@pytest.mark.parametrize("factor", [1 / 6, 6])
def test_a_change_of_the_frame_rate_is_followed(factor):
    times = np.cumsum([PERIOD] * 5000 + [factor * PERIOD] * 300)
    assert bounds(times, [None] * len(times))[-1] == times[-2]


@pytest.mark.parametrize(("timestamp", "lost"), [(None, 45), (TAKEN[-1] + 2, 45), (TAKEN[-1] + PERIOD, 0)])
def test_a_silence_has_cost_frames_unless_the_timestamps_go_on(timestamp, lost):
    freshness = Freshness()
    for time in TAKEN:
        freshness.taken_after(time, 0, timestamp and time)
        assert not freshness.lost
    freshness.taken_after(TAKEN[-1] + 2, 0, timestamp)
    assert freshness.lost == pytest.approx(lost, rel=0.15)

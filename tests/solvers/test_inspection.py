import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.evaluation.scorecard import auroc
from edgefsl.solvers.calibration import calibrated_threshold
from edgefsl.solvers.inspection import AnomalyScore, DefectNamer, hot_spot
from edgefsl.solvers.patches import (
    BANK_SIZE,
    DESCRIPTOR_ROWS,
    POOL_SIZE,
    Bank,
    Matches,
    Normalisation,
    farthest_points,
)

SEEDS = st.integers(0, 2**32 - 1)


def matches(random, count, level=0.0, deviation=0.2):
    descriptors = random.normal(size=(count, DESCRIPTOR_ROWS, 64)).astype(np.float32)
    return Matches(random.normal(level, deviation, count), descriptors)


@given(seed=SEEDS, count=st.integers(2, 12))
def test_no_point_lies_farther_from_the_coreset_than_its_members_from_each_other(seed, count):
    points = np.random.default_rng(seed).normal(size=(40, 3))
    chosen = points[farthest_points(points, count)]
    radius = np.linalg.norm(points[:, None] - chosen, axis=2).min(axis=1).max()
    assert radius <= np.linalg.norm(chosen[:, None] - chosen, axis=2)[np.triu_indices(count, 1)].min() + 1e-9


@pytest.mark.parametrize("patches", [5, POOL_SIZE // 2 + 1])
def test_a_bank_has_one_size_and_keeps_a_rare_patch_with_its_owner(patches):
    views = np.random.default_rng(0).normal(size=(3, patches, 4)).astype(np.float32)
    views[1, -1] = 50
    bank = Bank.of(Normalisation(np.zeros(4), np.ones(4)), enumerate(views), BANK_SIZE)
    assert bank.patches.shape == (BANK_SIZE, 4)
    assert set(bank.owners[bank.patches[:, 0] == 50]) == {1}
    for inputs, owner in ((bank.inputs, {1}), (bank.inputs_without(1), {0, 2})):
        assert (
            bank.owners[(views[1, -1] @ inputs["basis"] @ inputs["keys"] - inputs["offsets"]).argmax()]
            in owner
        )


def test_a_box_holds_the_peaks_spot_and_no_other():
    heat = np.zeros((6, 8))
    heat[1, 1], heat[2, 2], heat[3, 2], heat[5, 7] = 0.6, 1, 0.7, 0.9
    assert hot_spot(heat) == (1, 1, 2, 3)


@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_ten_examples_give_about_the_rate_that_is_asked_for(rate):
    random, rates = np.random.default_rng(0), []
    for _ in range(200):
        good = matches(random, 10)
        score = AnomalyScore(good, good)
        rates.append(np.mean(score(matches(random, 50)) > score.threshold(rate)))
    assert np.mean(rates) == pytest.approx(rate, abs=0.02)


def test_examples_that_score_alike_by_chance_get_a_wider_threshold_from_their_degraded_copies():
    random = np.random.default_rng(0)
    good, degraded = matches(random, 10, deviation=0.02), matches(random, 10, -0.2)
    assert AnomalyScore(good, degraded).mean == AnomalyScore(good, good).mean
    assert AnomalyScore(good, degraded).deviation > 1.5 * AnomalyScore(good, good).deviation


@given(seed=SEEDS, shots=st.integers(1, 6), defects=st.integers(1, 4))
def test_defect_examples_never_lower_a_score_or_move_the_threshold(seed, shots, defects):
    random = np.random.default_rng(seed)
    good, queries = matches(random, shots), matches(random, 10, 0.3)
    plain, taught = (AnomalyScore(good, good, matches(random, count, 1)) for count in (0, defects))
    assert np.all(taught(queries) >= plain(queries))
    assert taught.threshold(0.05) == plain.threshold(0.05)


def test_a_defect_is_named_by_what_it_is_and_not_by_where_its_examples_lay():
    place, kind = np.eye(64, dtype=np.float32)[:2]
    good_patches = np.float16([place, -place])

    def defects(*spots):
        return Matches(
            np.zeros(len(spots)), np.stack([np.tile(spot, (DESCRIPTOR_ROWS, 1)) for spot in spots])
        )

    namer = DefectNamer(defects(2 * place + kind, -2 * place - kind), np.arange(2), good_patches)
    shares, _, _ = namer(defects(-2 * place + kind, 2 * place - kind))
    assert shares.argmax(axis=1).tolist() == [0, 1]


def test_defects_are_named_on_a_blank_part():
    defects = matches(np.random.default_rng(0), 3)
    shares, _, _ = DefectNamer(defects, np.arange(3), np.full((BANK_SIZE, 64), 0.125, np.float16))(defects)
    assert shares.argmax(axis=1).tolist() == [0, 1, 2]


@given(seed=SEEDS, count=st.integers(10, 200), rate=st.floats(0.001, 0.49))
def test_a_calibrated_threshold_rejects_no_more_than_its_rate(seed, count, rate):
    scores = np.random.default_rng(seed).exponential(size=count)
    assert rate - 4 / count <= np.mean(scores > calibrated_threshold(scores, rate)) <= rate
    assert calibrated_threshold(scores, rate) >= calibrated_threshold(scores, rate + 0.01) - 1e-2


@given(st.lists(st.integers(0, 5), min_size=1), st.lists(st.integers(0, 5), min_size=1))
def test_auroc_counts_pairs(negatives, positives):
    wins = [(high > low) + (high == low) / 2 for low in negatives for high in positives]
    assert auroc(np.array(negatives), np.array(positives)) == pytest.approx(np.mean(wins))

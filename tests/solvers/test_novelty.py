import numpy as np
import pytest
from clusters import clusters, real_tasks, unit
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.errors import InputError
from edgefsl.solvers import Features, PooledHead
from edgefsl.solvers.novelty import Novelty, typical_spread
from edgefsl.solvers.ridge import Regression

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SPREAD = 0.35  # of `clusters` at a noise of 1


def rejected(shots, counts, transductive, noise=1.0):
    """The shares of known images and of unknown objects, which are the last class, that are rejected."""
    known, unknown_ones = [], []
    for seed in range(40):
        support, labels, queries, truth = clusters(shots, counts, noise=noise, seed=seed)
        novelty = Novelty(support, labels, SPREAD)
        unknown = novelty.scores(queries, transductive=transductive) > novelty.threshold()
        known.append(unknown[truth < len(shots)])
        unknown_ones.append(unknown[truth == len(shots)])
    return np.mean(known), np.mean(unknown_ones)


@pytest.mark.parametrize("transductive", [False, True])
@pytest.mark.parametrize(
    ("shots", "counts"),
    [
        ([5] * 4, [15] * 5),
        ([5] * 4, [40, 0, 0, 0, 5]),
        ([8], [20, 20]),
        ([20, 3], [10] * 3),
        ([60, 60], [150] * 3),
    ],
)
def test_unknown_objects_are_rejected_and_known_images_kept(shots, counts, transductive):
    known, unknown_ones = rejected(shots, counts, transductive)
    assert known < 0.12
    assert unknown_ones > 0.7


def test_the_examples_set_the_threshold_when_they_are_far_tighter_than_the_bundle_says():
    support, labels, good, _ = clusters([6], [100], noise=0.1)
    flawed = unit(good + 0.04 * np.random.default_rng(1).normal(size=good.shape))
    novelty = Novelty(support, labels, SPREAD)
    assert (novelty.scores(good) > novelty.threshold()).mean() < 0.1
    assert (novelty.scores(flawed) > novelty.threshold()).mean() > 0.9


def test_the_bundle_sets_the_threshold_for_a_single_example():
    support, labels, queries, _ = clusters([1], [50], noise=1.0)
    tight, loose = Novelty(support, labels, 0.0001), Novelty(support, labels, SPREAD)
    assert (tight.scores(queries) > tight.threshold()).all()
    assert (loose.scores(queries) > loose.threshold()).mean() < 0.1


def test_single_examples_of_classes_that_lie_close_make_the_threshold_stricter():
    def threshold(cosine):
        examples = np.linalg.cholesky(cosine + (1 - cosine) * np.eye(5)).astype(np.float32)
        return Novelty(examples, np.arange(5), SPREAD).threshold()

    assert threshold(0.5) < 0.6 * threshold(0.1)
    assert threshold(0.99) == pytest.approx(threshold(0.7))  # but no stricter than the bundle's spread allows


@given(
    shots=st.lists(st.integers(1, 4), min_size=1, max_size=4),
    noise=st.sampled_from([0, 1, 9]),
    dimension=st.sampled_from([1, 2, 48]),
    seed=st.integers(0, 99),
)
def test_scores_are_finite_and_ignore_order(shots, noise, dimension, seed):
    support, labels, queries, _ = clusters(shots, [4] * 5, noise=noise, dimension=dimension, seed=seed)
    novelty = Novelty(support, labels, SPREAD)
    scores = novelty.scores(queries, transductive=True)
    assert np.isfinite([novelty.threshold(), *scores]).all()
    np.testing.assert_allclose(
        novelty.scores(queries[::-1], transductive=True)[::-1], scores, rtol=0.01, atol=0.01
    )
    np.testing.assert_allclose(novelty.scores(queries[:1]), novelty.scores(queries)[:1], rtol=0.01, atol=0.01)


@pytest.mark.parametrize("dimension", [4, 48])
def test_held_out_outputs_are_those_of_a_regression_without_the_example(dimension):
    inputs, labels = clusters([4, 5], dimension=dimension)
    outputs = np.eye(2, dtype=np.float32)[labels]
    held_out = Regression(inputs, 0.2).held_out(outputs)
    np.testing.assert_allclose(
        held_out[0], Regression(inputs[1:], 0.2).weights(outputs[1:]) @ inputs[0], atol=1e-5
    )


def test_typical_spread_is_the_mean_over_pairs_of_one_class():
    features, labels = clusters([2, 5, 1])
    pairs = (labels[:, None] == labels) & ~np.eye(8, dtype=bool)
    assert typical_spread(features, labels) == pytest.approx(
        1 - (features @ features.T)[pairs].mean(), abs=1e-5
    )


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.2])
def test_the_threshold_holds_the_rate_that_is_asked_for(rate):
    found = []
    for seed in range(20):
        support, labels, queries, _ = clusters([40] * 3, [200] * 3, noise=1.0, seed=seed)
        novelty = Novelty(support, labels, SPREAD)
        found.append(novelty.scores(queries) > novelty.threshold(rate))
    assert rate / 2 < np.mean(found) < rate * 1.7


@pytest.mark.parametrize("rate", [0, 1, -0.1, float("nan")])
def test_an_impossible_rate_is_refused(rate):
    with pytest.raises(InputError, match="false rejects"):
        Novelty(*clusters([3]), SPREAD).threshold(rate)


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("shots", [[1], [2], [1, 1], [2, 2], [1] * 3, [1] * 5, [2] * 5, [30, 1]], ids=str)
def test_few_known_images_are_rejected_with_one_or_two_examples(labelled_sets, encoder, shots, alone):
    for name, images in labelled_sets.items():
        found = []
        for support, targets, queries in real_tasks(*images, shots, count=40):
            head = PooledHead(Features(support), targets, encoder.bundle.manifest.spread, alone=alone)
            found.append(head.predict(Features(queries)).novelty > head.threshold())
        assert np.mean(found) < 0.15, name


def test_a_ratio_scales_only_the_uncalibrated_threshold():
    pooled, targets = clusters([5, 5])

    def threshold(**options):
        return PooledHead(Features(pooled), targets, SPREAD, **options).threshold()

    assert threshold(ratio=1.5) == pytest.approx(1.5 * threshold())
    scores = np.linspace(0.1, 0.5, 40)
    assert threshold(ratio=1.5, calibration=scores) == threshold(calibration=scores)

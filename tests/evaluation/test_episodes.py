import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.errors import InputError
from edgefsl.evaluation import MIXES
from edgefsl.evaluation.episodes import Episodes, Protocol, draw_episodes


def drawn(labels, **settings):
    batches = list(draw_episodes(labels, Protocol(**settings)))
    indices, _, truth, classes = map(np.concatenate, zip(*batches, strict=True))
    return Episodes(indices, batches[0].targets, truth, classes)


def counts(episodes):
    return (episodes.truth[..., None] == np.arange(episodes.classes.shape[1])).sum(axis=1)


@given(
    mix=st.sampled_from(MIXES),
    ways=st.integers(2, 6),
    shots=st.integers(1, 5),
    queries=st.integers(1, 15),
    spare=st.lists(st.integers(0, 9), min_size=6, max_size=8),
)
def test_images_never_repeat_and_carry_their_labels(mix, ways, shots, queries, spare):
    least = shots + Protocol(ways, shots, queries, mix).query_mix.counts.max()
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(len(spare)), least + np.array(spare)))
    episodes = drawn(labels, ways=ways, shots=shots, queries=queries, mix=mix, episodes=20)
    assert len(episodes.indices) == 20
    assert np.bincount(episodes.targets).tolist() == [shots] * ways
    for indices, truth, classes in zip(episodes.indices, episodes.truth, episodes.classes, strict=True):
        assert len(set(indices)) == len(indices)
        assert len(set(classes)) == ways
        np.testing.assert_array_equal(labels[indices], classes[np.concatenate([episodes.targets, truth])])


@pytest.mark.parametrize(
    ("mix", "expected"),
    [
        ("balanced", [15] * 5),
        ("two-classes", [20, 20, 0, 0, 0]),
        ("one-class", [40, 0, 0, 0, 0]),
        ("rare", [46, 1, 1, 1, 1]),
        ("single", [1, 0, 0, 0, 0]),
    ],
)
def test_fixed_mixes(mix, expected):
    assert (counts(drawn(np.arange(600) % 6, mix=mix, episodes=5)) == expected).all()


@pytest.mark.parametrize(
    ("mix", "total", "concentration"), [("dirichlet", 75, 2), ("skewed", 50, 0.5), ("few", 5, 1e9)]
)
def test_random_mixes_have_the_dirichlet_multinomial_variance(mix, total, concentration):
    found = counts(drawn(np.arange(600) % 6, mix=mix, episodes=3000))
    assert (found.sum(axis=1) == total).all()
    variance = total * 0.2 * 0.8 * (total + 5 * concentration) / (1 + 5 * concentration)
    assert found.var() == pytest.approx(variance, rel=0.06)


def test_every_image_is_as_likely_in_every_place():
    indices = drawn(np.arange(15) % 3, ways=2, queries=2, episodes=15_000).indices
    for place in indices.T:
        np.testing.assert_allclose(np.bincount(place), 1000, rtol=0.13)


def test_the_seed_sets_the_episodes():
    first, again, other = (drawn(np.arange(200) % 8, episodes=9, seed=seed).indices for seed in (3, 3, 4))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_the_class_that_is_too_small_is_named():
    with pytest.raises(InputError, match=r"class dent has 19 images, and a balanced episode needs 20"):
        Protocol(ways=2, shots=5).check({"good": 90, "dent": 19})
    with pytest.raises(InputError, match="need 5 classes, and there are 2"):
        Protocol().check({"good": 90, "dent": 90})


@pytest.mark.parametrize("setting", [{"ways": 1}, {"shots": 0}, {"mix": "even"}, {"episodes": 10**9}])
def test_bad_protocols_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Protocol(**setting)

import tracemalloc

import numpy as np
import pytest
from clusters import clusters, unit
from hypothesis import given
from hypothesis import strategies as st

from edgefsl import solve
from edgefsl.errors import InputError
from edgefsl.solvers import checks
from edgefsl.solvers.sampling import MAX_EXAMPLES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

METHODS = [
    {},
    {"prior": "uniform"},
    {"solver": "prototype"},
    {"solver": "tim-gd", "iterations": 20},
    {"solver": "tim-gd", "prior": "uniform", "iterations": 20},
    {"solver": "cosine", "iterations": 3},
]
every_method = pytest.mark.parametrize("method", METHODS, ids=str)
shot_lists = st.lists(st.integers(1, 6), min_size=1, max_size=5)


def assert_probabilities(found, shape):
    assert found.shape == shape
    assert found.dtype == np.float32
    assert (found >= 0).all()
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)


@every_method
@given(shots=shot_lists, queries=st.sampled_from([0, 1, 2, 12]), seed=st.integers(0, 99))
def test_order_and_names_play_no_part(method, shots, queries, seed):
    support, labels, asked, _ = clusters(shots, [queries] * len(shots), seed=seed)
    found = solve(support, labels, asked, **method)
    assert_probabilities(found, (len(asked), len(shots)))
    random = np.random.default_rng(seed)
    rows, order, names = (random.permutation(count) for count in (len(support), len(asked), len(shots)))
    shuffled = solve(support[rows], names[labels[rows]], asked[order], **method)
    np.testing.assert_allclose(shuffled[:, names], found[order], atol=1e-3)


def test_order_plays_no_part_among_many_queries_and_copies_agree():
    support, labels, queries, _ = clusters([2] * 3, [500, 200, 10])
    queries = np.concatenate([queries, queries[:300]])
    order = np.random.default_rng(0).permutation(len(queries))
    found = solve(support, labels, queries)
    np.testing.assert_allclose(solve(support, labels, queries[order]), found[order], atol=1e-3)
    np.testing.assert_allclose(found[:300], found[-300:], atol=1e-5)


@every_method
def test_it_learns_and_sorts_the_classes(method):
    support, labels, queries, truth = clusters([3, 3, 3], [10] * 3, noise=0.8)
    found = solve(support, np.array(["pear", "apple", "fig"])[labels].tolist(), queries, **method)
    np.testing.assert_array_equal(found.argmax(axis=1), np.array([2, 0, 1])[truth])


@every_method
@given(data=st.data(), shots=shot_lists, queries=st.integers(1, 8), dimension=st.integers(1, 3))
def test_copies_and_opposites_give_probabilities(method, data, shots, queries, dimension):
    corners = np.concatenate([np.eye(dimension), -np.eye(dimension)])
    count = sum(shots) + queries
    picks = data.draw(st.lists(st.integers(0, len(corners) - 1), min_size=count, max_size=count))
    support, asked = np.split(corners[picks], [sum(shots)])
    found = solve(support, np.repeat(np.arange(len(shots)), shots), asked, **method)
    assert_probabilities(found, (queries, len(shots)))


@every_method
@pytest.mark.parametrize("max_copied", [0, checks.MAX_COPIED])
def test_features_are_scaled_and_left_untouched(method, max_copied, monkeypatch):
    monkeypatch.setattr(checks, "MAX_COPIED", max_copied)
    support, labels, queries, _ = clusters([2] * 3, [5] * 3)
    scaled = queries * np.geomspace(1e-30, 1e30, len(queries))[:, None]
    scaled.flags.writeable = False
    found = solve((support * 7).tolist(), labels, scaled, **method)
    np.testing.assert_allclose(found, solve(support, labels, queries, **method), atol=1e-3)


def test_very_many_examples():
    support, labels, queries, truth = clusters([MAX_EXAMPLES, 40], [50, 50])
    assert (solve(support, labels, queries).argmax(axis=1) == truth).mean() > 0.9


@pytest.mark.parametrize("prior", ["estimated", "uniform"])
def test_memory_stays_far_under_the_features_own(prior):
    random = np.random.default_rng(0)
    queries = random.random((60_000, 640), np.float32)  # not of unit length, and too large to copy
    tracemalloc.start()
    try:
        found = solve(queries[:10], np.arange(10) % 5, queries, prior=prior, iterations=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_probabilities(found, (60_000, 5))
    assert peak < queries.nbytes / 2


GOOD = unit(np.arange(1.0, 13).reshape(4, 3))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"support_features": GOOD[0]}, "shape"),
        ({"support_features": GOOD[:0], "labels": []}, "empty"),
        ({"support_features": GOOD * [[1], [np.nan], [1], [1]]}, "row 1 of the support features holds NaN"),
        ({"query_features": GOOD * [[1], [1], [0], [1]]}, "row 2 of the query features is all zeros"),
        ({"query_features": GOOD[:, :2]}, "3 dimensions"),
        ({"query_features": [[1, 2, 3], [1]]}, "rectangular"),
        ({"query_features": [["a", "b", "c"]]}, "real numbers"),
        ({"labels": [0, 1]}, "2 labels for 4"),
        ({"labels": "aabb"}, "not a str"),
        ({"labels": [0, "a", 0, "a"]}, "flat sequence"),
        ({"labels": np.eye(4)}, "flat sequence"),
        ({"labels": [0, 1, 1, np.nan]}, "NaN"),
        ({"solver": "knn"}, "unknown solver"),
        ({"prior": "flat"}, "unknown prior"),
        ({"iterations": -1}, "iterations"),
        ({"iterations": 2.5}, "iterations"),
        ({"tolerance": float("nan")}, "tolerance"),
        ({"plain_loss": True}, "cosine"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        solve(**{"support_features": GOOD, "labels": [0, 0, 1, 1], "query_features": GOOD, **change})

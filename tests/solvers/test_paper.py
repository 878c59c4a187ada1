"""`prior="uniform"` against the papers' formulas, written plainly in float64."""

import numpy as np
import pytest
from clusters import clusters
from hypothesis import given
from hypothesis import strategies as st

from edgefsl import solve
from edgefsl.solvers.prototype import estimate_prototypes
from edgefsl.solvers.task import FeatureTask


def softmax(scores):
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def chances(points, weights):
    return softmax(-7.5 * np.square(points[:, None] - weights).sum(axis=2))


def class_means(support, labels):
    return np.array([support[labels == k].mean(axis=0) for k in range(labels.max() + 1)])


def first_weights(support, labels, queries):
    means = class_means(support, labels)
    points = np.vstack([support, queries + support.mean(axis=0) - queries.mean(axis=0)])
    cosines = points @ means.T / np.outer(np.linalg.norm(points, axis=1), np.linalg.norm(means, axis=1))
    for k in np.unique(cosines.argmax(axis=1)):
        joined = cosines.argmax(axis=1) == k
        means[k] = softmax(15 * cosines)[joined, k] @ points[joined] / joined.sum()
    return means


def paper(support, labels, queries, iterations):
    support, queries = support.astype(float), queries.astype(float)
    weights, y = first_weights(support, labels, queries), np.eye(labels.max() + 1)[labels]
    a, b = 0.1 / 1.1, len(support) / len(queries)

    def pull(points, wanted):
        p = chances(points, weights)[..., None]
        return (wanted[..., None] * points[:, None] + p * (weights - points[:, None])).sum(axis=0)

    for _ in range(iterations):
        q = chances(queries, weights) ** 1.1
        q /= np.sqrt(q.sum(axis=0))
        q /= q.sum(axis=1, keepdims=True)
        weights = (a * pull(support, y) + b * pull(queries, q)) / (a * y.sum(0) + b * q.sum(0))[:, None]
    return chances(queries, weights)


@given(
    shots=st.lists(st.integers(1, 6), min_size=2, max_size=6),
    queries=st.integers(1, 9),
    iterations=st.sampled_from([0, 1, 10]),
    seed=st.integers(0, 99),
)
def test_it_is_the_paper(shots, queries, iterations, seed):
    *task, _ = clusters(shots, [queries] * len(shots), seed=seed)
    found = solve(*task, prior="uniform", iterations=iterations)
    np.testing.assert_allclose(found, paper(*task, iterations), atol=1e-4)


@pytest.mark.parametrize(("queries", "iterations"), [(15, 150), (1700, 10)])
def test_it_is_the_paper_on_the_gram_matrix_and_on_the_features(queries, iterations):
    *task, _ = clusters([5] * 5, [queries] * 5)
    found = solve(*task, prior="uniform", iterations=iterations)
    np.testing.assert_allclose(found, paper(*task, iterations), atol=1e-4)


def test_prototype_is_the_nearest_class_mean():
    support, labels, queries, _ = clusters([1, 4, 9], [5] * 3)
    expected = chances(queries, class_means(support, labels))
    np.testing.assert_allclose(solve(support, labels, queries, solver="prototype"), expected, atol=1e-5)


def test_a_class_that_wins_no_point_keeps_its_mean():
    support = np.eye(4, dtype=np.float32)[[0, 1, 0, 1]]
    task = FeatureTask(np.array([0, 1, 2, 2]), support, support[:2])
    np.testing.assert_allclose(task.weights(estimate_prototypes(task))[2], [0.5, 0.5, 0, 0])


def test_tolerance_stops_at_the_first_iteration_that_moves_less():
    *task, _ = clusters([2] * 3, [10] * 3)
    steps = np.array([solve(*task, prior="uniform", iterations=count) for count in range(40)])
    settled = 1 + (np.abs(np.diff(steps, axis=0)).max(axis=(1, 2)) < 0.005).argmax()
    assert 2 < settled < 39
    found = solve(*task, prior="uniform", iterations=1000, tolerance=0.005)
    np.testing.assert_allclose(found, steps[settled], atol=1e-6)


@given(
    shots=st.lists(st.sampled_from([1, 2, 30]), min_size=2, max_size=5),
    queries=st.integers(1, 20),
    dimension=st.integers(2, 4),
    seed=st.integers(0, 999),
)
def test_no_image_loses_every_class_when_the_queries_lie_opposite_the_examples(
    shots, queries, dimension, seed
):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(shots)), shots)
    support = 1 + rng.normal(scale=0.1, size=(len(labels), dimension))
    opposite = -1 + rng.normal(scale=0.1, size=(queries, dimension))
    found = solve(support, labels, opposite, prior="uniform", iterations=50)
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-5)

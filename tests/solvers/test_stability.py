"""Rounding, as between FP32 on a laptop and FP16 on a Jetson, changes under 1% of the answers."""

import numpy as np
import pytest
from clusters import clusters, unit

from edgefsl.solvers import Features, PooledHead, SolverOptions, adapt
from edgefsl.solvers.sampling import draw_sample


def rounded(features, seed):
    return unit(features + 3e-4 * np.random.default_rng(seed).standard_normal(features.shape, np.float32))


def answers(support, targets, queries, options):
    """Labels, and whether each image is among the most novel tenth."""
    probabilities, novelty = PooledHead(Features(support), targets, 0.5, options).classify(Features(queries))
    return probabilities.argmax(axis=1), novelty > np.quantile(novelty, 0.9)


def assert_stable(tasks, options=SolverOptions()):  # noqa: B008
    changed = [
        np.not_equal(
            answers(support, targets, queries, options),
            answers(rounded(support, 1), targets, rounded(queries, 2), options),
        ).mean(axis=1)
        for support, targets, queries in tasks
    ]
    assert (np.mean(changed, axis=0) < 0.01).all()


def made_up(shots, queries):
    return [
        clusters([shots] * 4, [queries // 4] * 4, dimension=256, noise=3.5, seed=seed)[:3]
        for seed in range(4)
    ]


@pytest.mark.parametrize("queries", [100, 500, 520, 3000, 20_000])
@pytest.mark.parametrize("shots", [1, 5])
def test_answers_are_stable_at_any_folder_size(shots, queries):
    assert_stable(made_up(shots, queries))


def test_the_cosine_solver_is_stable():
    assert_stable(made_up(20, 400), SolverOptions("cosine", iterations=10))


def test_adapting_is_stable_on_more_images_than_it_samples():
    support, targets, queries = made_up(2, 3000)[0]
    exact, noisy = adapt(support, targets, queries), adapt(rounded(support, 1), targets, rounded(queries, 2))
    assert (exact.probabilities(queries).argmax(1) != noisy.probabilities(queries).argmax(1)).mean() < 0.01


@pytest.mark.parametrize("shots", [1, 5])
def test_answers_are_stable_on_real_images(labelled_sets, shots):
    tasks = []
    for features, labels in labelled_sets.values():
        first = np.arange(len(labels)) - labels.searchsorted(labels) < shots
        tasks.append((features[first], labels[first], features[~first]))
    assert_stable(tasks)


def test_the_sample_keeps_the_classes_proportions():
    shares = []
    for seed in range(10):
        queries, _ = clusters([3000, 1000], noise=0.7, seed=seed)
        sample = draw_sample(queries, 400).features
        shares.append((sample @ (queries[:3000].mean(0) - queries[3000:].mean(0)) > 0).mean())
    assert np.abs(np.array(shares) - 0.75).mean() < 0.06


def test_a_large_folder_of_one_image_gets_that_image_s_answer():
    support, targets, query, _ = clusters([2] * 3, [1])
    head = PooledHead(Features(support), targets, 0.5)
    many, one = head.predict(Features(query.repeat(1000, axis=0))), head.predict(Features(query))
    np.testing.assert_allclose(many.probabilities, one.probabilities.repeat(1000, axis=0), atol=0.01)
    np.testing.assert_allclose(many.novelty, one.novelty[0], atol=0.01)

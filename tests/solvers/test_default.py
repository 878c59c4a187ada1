"""What the default solver promises: safety on uneven folders, and heads that agree with it."""

import numpy as np
import pytest
from clusters import clusters, real_tasks, unit

from edgefsl import solve
from edgefsl.evaluation import MIXES
from edgefsl.evaluation.accuracy import evaluate
from edgefsl.evaluation.episodes import Protocol
from edgefsl.evaluation.metrics import calibration_error
from edgefsl.solvers import SolverOptions, adapt
from edgefsl.solvers.ridge import ridge_classifier
from edgefsl.solvers.sampling import MAX_EXAMPLES
from edgefsl.solvers.task import FeatureTask, one_hot


def accuracy(shots, counts, **method):
    tasks = (clusters(shots, counts, seed=seed) for seed in range(60))
    return np.mean([solve(*task, **method).argmax(axis=1) == truth for *task, truth in tasks])


@pytest.mark.parametrize("solver", [{}, {"solver": "tim-gd", "iterations": 100}])
def test_a_folder_of_one_class_is_not_split(solver):
    prototypes = accuracy([2] * 5, [40], solver="prototype")
    assert accuracy([2] * 5, [40], **solver) >= prototypes
    assert accuracy([2] * 5, [40], **solver, prior="uniform") < prototypes - 0.2


def test_an_even_folder_helps():
    assert accuracy([1] * 5, [15] * 5) > accuracy([1] * 5, [15] * 5, solver="prototype") + 0.08


def test_a_class_of_one_example_keeps_its_recall_beside_one_of_thirty():
    def recall(shots):
        tasks = (clusters(shots, [10, 10], seed=seed) for seed in range(100))
        return np.mean([solve(*task).argmax(axis=1)[truth == 0] == 0 for *task, truth in tasks])

    assert recall([1, 30]) > recall([1, 1]) - 0.1


def test_copies_of_one_image_count_as_one():
    support, labels, queries, _ = clusters([2] * 3, [1])
    frames = solve(support, labels, queries.repeat(50, axis=0))
    np.testing.assert_allclose(frames, solve(support, labels, queries).repeat(50, axis=0), atol=1e-3)


def test_the_scale_of_the_features_differences_plays_no_part():
    support, labels, queries, _ = clusters([2] * 3, [12, 6, 2])

    def squeezed(rows):  # as a fixed camera gives: every image much like every other
        return unit(np.hstack([rows, np.full((len(rows), 1), 8)]))

    found = solve(squeezed(support), labels, squeezed(queries))
    np.testing.assert_allclose(found, solve(support, labels, queries), atol=0.1)


@pytest.mark.parametrize("shots", [[1, 1], [1, 5, 30], [40, 40]])
def test_a_head_agrees_with_solving_one_query(shots):
    support, labels, queries, _ = clusters(shots, [3] * len(shots))
    options = SolverOptions()
    tasks = (FeatureTask(labels, support, query[None]) for query in queries)
    alone = np.concatenate([options.method.solve(task, options).T for task in tasks])
    np.testing.assert_allclose(adapt(support, labels, queries[:0]).probabilities(queries), alone, atol=1e-4)


def recalls_after_adapting(counts):
    found = []
    for seed in range(60):
        support, labels, unlabelled, _, later, truth = clusters([1] * 4, counts, [20] * 4, seed=seed)
        right = adapt(support, labels, unlabelled).probabilities(later).argmax(axis=1) == truth
        found.append(right.reshape(4, -1).mean(axis=1))
    return np.mean(found, axis=0)


def test_adapting_helps_later_images_and_keeps_no_skew():
    before = recalls_after_adapting([0] * 4)
    assert recalls_after_adapting([15] * 4).mean() > before.mean() + 0.05
    assert (recalls_after_adapting([100, 0, 0, 0]) > before - 0.03).all()


@pytest.mark.parametrize("shots", [1, 5])
def test_on_real_images_it_is_safe_and_calibrated_in_every_mix(labelled_sets, shots):
    protocols = [Protocol(shots=shots, mix=mix, episodes=3000 if mix == "single" else 400) for mix in MIXES]
    results = list(
        evaluate(*labelled_sets["eurosat"], protocols, [SolverOptions(), SolverOptions("prototype")])
    )
    for ours, prototypes in zip(results[::2], results[1::2], strict=True):
        assert ours.scores.accuracy.mean > prototypes.scores.accuracy.mean - 0.02, ours.protocol
        assert ours.scores.recall.mean > prototypes.scores.recall.mean - 0.02, ours.protocol
        assert ours.scores.calibration_error < (0.14 if shots == 1 else 0.07), ours.protocol
    assert results[0].scores.accuracy.mean > results[1].scores.accuracy.mean + 0.025


@pytest.mark.parametrize("shots", [[30, 1], [20, 3], [30, 30, 1]], ids=str)
def test_confidence_stays_calibrated_with_unequal_shots(labelled_sets, shots):
    for name, images in labelled_sets.items():
        found = [
            ridge_classifier(support, one_hot(targets)).probabilities(queries).reshape(len(shots), 20, -1)
            for support, targets, queries in real_tasks(*images, shots, count=100, queries=20)
        ]
        confidence = np.max(found, axis=-1)
        right = np.argmax(found, axis=-1) == np.arange(len(shots))[:, None]
        assert calibration_error(confidence.ravel(), right.ravel()) < 0.12, name
        assert right[:, 0].mean() > 0.7, name
        assert (~right & (confidence > 0.9))[:, 0].mean() < 0.07, name


@pytest.mark.parametrize("shots", [2, 5])
def test_rare_images_are_not_outvoted_where_classes_overlap(labelled_sets, shots):
    gains, rare = [], 46 * np.arange(1, 5)
    for support, targets, queries in real_tasks(*labelled_sets["trashnet"], [shots] * 5, 400, queries=46):
        folder = queries[np.r_[:46, rare]]
        ours, prototypes = (
            solve(support, targets, folder, solver=name)[46:].argmax(axis=1) == np.arange(1, 5)
            for name in ("tim-adm", "prototype")
        )
        gains.append(ours.mean() - prototypes.mean())
    assert np.mean(gains) > -0.03


@pytest.mark.parametrize("shots", [[30, 1], [20, 3]], ids=str)
def test_a_small_class_keeps_its_recall_where_classes_overlap(labelled_sets, shots):
    losses = []
    for support, targets, queries in real_tasks(*labelled_sets["trashnet"], shots, 300, queries=10):
        equal, unequal = (
            solve(support[rows], targets[rows], queries)[10:].argmax(axis=1).mean()
            for rows in (slice(-2 * shots[1], None), slice(None))
        )
        losses.append(equal - unequal)
    assert np.mean(losses) < 0.06


def test_frames_that_are_not_quite_copies_still_gain_from_each_other():
    gains = []
    for seed in range(150):
        support, labels, stills, truth = clusters([1] * 5, [2] * 5, seed=seed)
        shakes = np.random.default_rng(seed).normal(scale=0.025, size=(80, stills.shape[1]))
        frames = unit(stills.repeat(8, axis=0) + shakes)
        ours, prototypes = (
            solve(support, labels, frames, solver=name).argmax(axis=1) == truth.repeat(8)
            for name in ("tim-adm", "prototype")
        )
        gains.append(ours.mean() - prototypes.mean())
    assert np.mean(gains) > 0.02


def test_adapting_works_beside_very_many_examples():
    support, labels, unlabelled, _, later, truth = clusters(
        [MAX_EXAMPLES, 1, 1], [40] * 3, [200] * 3, noise=1.2
    )

    def right(images):
        return (adapt(support, labels, images).probabilities(later).argmax(axis=1) == truth).mean()

    assert right(unlabelled) > right(unlabelled[:0]) + 0.02


def test_a_large_folder_of_one_class_is_not_split():
    assert accuracy([1] * 5, [500]) > accuracy([1] * 5, [500], solver="prototype")


@pytest.mark.parametrize("common", [400, 3000])
def test_rare_images_are_still_found_in_a_large_folder_of_one_class(common):
    found = []
    for seed in range(30):
        support, labels, queries, truth = clusters([5] * 5, [common, 2, 2, 2, 2], seed=seed)
        answers = (
            solve(support, labels, queries),
            ridge_classifier(support, one_hot(labels)).probabilities(queries),
        )
        found.append([(each.argmax(axis=1) == truth)[common:].mean() for each in answers])
    in_folder, alone = np.mean(found, axis=0)
    assert in_folder > alone - 0.03

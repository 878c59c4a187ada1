import numpy as np

from edgefsl.solvers import Features
from edgefsl.support.audit import alike_classes, held_out, misplaced_examples

TARGETS = np.repeat(np.arange(4), 6)


def features_near(centres):
    random = np.random.default_rng(0)
    points = random.normal(size=(4, 256))[centres] + 0.7 * random.normal(size=(len(centres), 256))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def test_a_clean_set_raises_no_doubt():
    features = features_near(TARGETS)
    assert misplaced_examples(features, TARGETS) == alike_classes(features, TARGETS) == []


def test_a_mislabelled_example_is_found_with_its_class():
    centres = TARGETS.copy()
    centres[2] = 3
    assert misplaced_examples(features_near(centres), TARGETS) == [(2, 3)]


def test_one_class_under_two_names_is_found():
    assert alike_classes(features_near(np.where(TARGETS == 3, 1, TARGETS)), TARGETS) == [(1, 3)]


def test_single_examples_give_no_evidence():
    features, targets = features_near(np.array([0, 0, 1])), np.arange(3)
    assert misplaced_examples(features, targets) == alike_classes(features, targets) == []


def test_held_out_answers_do_not_lean_on_an_example_or_its_copy():
    noise = features_near(np.zeros(40, int)).astype(np.float32)
    targets = np.tile(np.arange(40) % 4, 2)
    probabilities = held_out(Features(np.tile(noise, (2, 1))), targets, 0.5)
    assert (probabilities.argmax(axis=1) == targets).mean() < 0.45


def test_held_out_answers_are_right_and_skip_a_class_of_one():
    targets = TARGETS[5:]
    probabilities = held_out(Features(features_near(targets).astype(np.float32)), targets, 0.5)
    assert np.isnan(probabilities[0]).all()
    assert (probabilities[1:].argmax(axis=1) == targets[1:]).all()

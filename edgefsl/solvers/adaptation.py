"""Keeping what unlabelled images teach in a fixed classifier."""

import numpy as np

from edgefsl.solvers.dispatch import solve_task
from edgefsl.solvers.duplicates import duplicate_groups, merge_groups
from edgefsl.solvers.features import Features
from edgefsl.solvers.graph import likeness
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.ridge import LinearClassifier, centre_shares, ridge_classifier, variance_about
from edgefsl.solvers.sampling import MAX_SAMPLE, draw_sample
from edgefsl.solvers.task import one_hot

MAX_ADDED = 4.0  # times the root of its shots: what any number of unlabelled images adds to a class
HALF_ADDED_AT = 12.0  # images
SOFTENING = 0.8  # guessed labels agree with the regression more than true ones would


def adapt(support: np.ndarray, targets: np.ndarray, unlabelled: np.ndarray) -> LinearClassifier:
    """Label the unlabelled images with the default solver, and fit a classifier to them and the examples.

    A class gains a bounded weight however many images join it, so the folder's class proportions do not
    carry over to later images.

    Args:
        support: The unit features (S, D) of the examples.
        targets: Their classes (S,), which cover 0 to K - 1.
        unlabelled: Unit features (U, D).
    """
    support, targets = merge_groups(support, targets, duplicate_groups(Features(support), targets, 0))
    onehot = one_hot(targets)
    if not len(unlabelled) or len(onehot) == 1:
        return ridge_classifier(support, onehot)
    features, presence = draw_sample(unlabelled, MAX_SAMPLE)
    probabilities = solve_task(support, targets, features, SolverOptions()).T

    shares = centre_shares(onehot)
    variance = variance_about(np.square(shares @ support).sum(), shares)
    mass = presence / (presence @ likeness(features @ features.T, variance))
    added = mass * probabilities**2 * (probabilities == probabilities.max(axis=0))
    shots = onehot.sum(axis=1, keepdims=True)
    added *= MAX_ADDED * np.sqrt(shots) / (added.sum(axis=1, keepdims=True) + HALF_ADDED_AT)
    fitted = ridge_classifier(np.concatenate([support, features]), np.concatenate([onehot, added], axis=1))
    return LinearClassifier(SOFTENING * fitted.weights, SOFTENING * fitted.bias)

"""Keeping what unlabelled images teach in a fixed classifier."""

import numpy as np

from edgefsl.solvers.chunks import LARGEST_CHUNK, MAX_EXAMPLES, shuffled_by_content
from edgefsl.solvers.constants import FITTED
from edgefsl.solvers.dispatch import solve_task
from edgefsl.solvers.graph import build_graph
from edgefsl.solvers.inductive import LinearClassifier, ridge_head, support_head
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.task import FeatureTask

MAX_ADDED = 4.0  # times the root of its shots: what any number of unlabelled images adds to a class
HALF_ADDED_AT = 12.0  # images
SHOT_WORTH = 0.8  # of an added example, since its label may be wrong
WITHIN = 0.93  # the share of variance within classes, which guessed labels would understate
SOFTENING = 0.8  # for the same reason, the regression is surer than it should be


def adapt(support: np.ndarray, targets: np.ndarray, unlabelled: np.ndarray) -> LinearClassifier:
    """A head from unit features: `support` (S, D) of classes `targets` (S,), and `unlabelled` (U, D).

    The default solver labels the unlabelled images, which then join the examples. A class gains a bounded
    weight however many join it, so the folder's class proportions do not carry over to later images.
    """
    if not len(unlabelled) or not targets.any() or len(support) > MAX_EXAMPLES:
        return support_head(support, targets)
    sample = unlabelled[shuffled_by_content(unlabelled)[0][:LARGEST_CHUNK]]
    task = FeatureTask(targets, support, sample).with_gram()
    mass = build_graph(task, FITTED.link_sharpness, FITTED.duplicate_sharpness).mass
    probabilities = solve_task(support, targets, sample, SolverOptions()).T

    added = mass * probabilities**2 * (probabilities.argmax(axis=0) == np.arange(task.classes)[:, None])
    added *= MAX_ADDED * np.sqrt(task.shots) / (added.sum(axis=1, keepdims=True) + HALF_ADDED_AT)
    shots = task.shots[:, 0] + SHOT_WORTH * added.sum(axis=1)
    membership = np.concatenate([task.onehot, added], axis=1)
    head = ridge_head(np.concatenate([support, sample]), membership, shots, WITHIN)
    return LinearClassifier(SOFTENING * head.weights, SOFTENING * head.bias)

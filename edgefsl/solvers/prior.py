"""The estimated prior: class proportions and first weights for TIM, with no assumption of equal classes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgefsl.solvers.constants import Constants, Settings
from edgefsl.solvers.graph import Graph, build_graph
from edgefsl.solvers.ridge import ridge_scores
from edgefsl.solvers.task import GramTask, softmax, transposed

STEPS = 8
INERTIA = 0.2  # the part of its labels that a step keeps
PSEUDO_COUNT = 0.7  # queries that every class is credited with
LARGE_CLASS = 120.0  # queries
STANDARD_SCALE = 6.0  # the paper's temperature of 15, where the examples' variance is 0.4

# From a standardised task, first weights (..., K, N) and a prior (..., K, 1) to TIM's logits (..., K, Q).
Tim = Callable[[GramTask, np.ndarray, np.ndarray], np.ndarray]


class Guess(NamedTuple):
    labels: np.ndarray  # (..., K, Q) probabilities
    scores: np.ndarray  # (..., K, Q) the logits that these labels lead to
    votes: np.ndarray  # (..., K, Q) the neighbouring queries' labels
    crowds: np.ndarray  # (..., K, Q) the logarithm of how many other queries each class has


def with_estimated_prior(task: GramTask, tim: Tim, constants: Constants) -> np.ndarray:
    """Calibrated probabilities (..., K, Q) from `tim`, started from and pulled toward a first guess."""
    settings = Settings.of(task.shots, constants)
    graph = build_graph(task, constants.link_sharpness, constants.duplicate_sharpness)
    ridge = ridge_scores(graph.task, constants.ridge_penalty, settings.small_class_boost)
    guess = propagate(graph, ridge, settings, constants)

    onehot = np.broadcast_to(task.onehot, (*task.batch, *task.onehot.shape))
    members = np.concatenate([onehot, guess.labels * graph.mass], axis=-1)
    prior = guess.labels.sum(axis=-1, keepdims=True) + PSEUDO_COUNT
    together = tim(graph.task, members / members.sum(axis=-1, keepdims=True), prior)
    together += constants.propagation_weight * guess.scores + settings.ridge_weight * ridge
    # Neighbours vote for large classes. Without the boost, rare ones, such as defects, would be outvoted.
    together += settings.vote_weight * guess.votes - settings.rare_class_boost * guess.crowds

    trust = _trust(guess.labels @ transposed(graph.mass), constants)
    scores = trust * together + (1 - trust) * constants.ridge_weight_alone * ridge
    return softmax(scores * (trust * constants.together_sharpness + (1 - trust) * constants.alone_sharpness))


def propagate(graph: Graph, ridge: np.ndarray, settings: Settings, constants: Constants) -> Guess:
    """Spread the examples' labels along the graph, evening out the classes only if they look even."""
    examples = graph.task.examples
    anchors = constants.example_pull * graph.task.onehot @ graph.links[..., :examples, :]
    anchors += settings.ridge_pull * ridge
    evidence = settings.shift_evidence * graph.shift + constants.lean * graph.lean

    def guess_from(labels: np.ndarray) -> Guess:
        counts = labels @ transposed(graph.mass)
        evenness = sigmoid(-evidence - settings.skew_evidence * _skew(counts))
        crowds = np.log(np.maximum(counts - labels, 0) + PSEUDO_COUNT)
        votes = labels @ graph.links[..., examples:, :]
        crowding = constants.crowding - settings.balancing * evenness
        return Guess(labels, anchors + settings.query_pull * votes + crowding * crowds, votes, crowds)

    guess = guess_from(np.full_like(ridge, 1 / graph.task.classes))
    for step in range(STEPS):
        firmness = 0.5 + step / STEPS
        guess = guess_from(INERTIA * guess.labels + (1 - INERTIA) * softmax(firmness * guess.scores))
    return guess


def trust_in_count(distinct: np.ndarray, constants: Constants) -> np.ndarray:
    """How far to heed a folder of so many `distinct` queries. A handful say little, and one says nothing."""
    others = np.square(distinct - 1)
    return others / (others + constants.half_trust_queries**2)


def _trust(counts: np.ndarray, constants: Constants) -> np.ndarray:
    """How far (..., 1, 1) to heed the other queries, from how many distinct ones (..., K, 1) each class has.

    A very large class has members close to every image.
    """
    largest = counts.max(axis=-2, keepdims=True) / LARGE_CLASS
    return trust_in_count(counts.sum(axis=-2, keepdims=True), constants) / (1 + largest**4)


def _skew(counts: np.ndarray) -> np.ndarray:
    """From 0 for equal `counts` (..., K, 1) to 1 for a single class: the root of a divergence."""
    classes = counts.shape[-2]
    shares = counts + PSEUDO_COUNT
    shares /= shares.sum(axis=-2, keepdims=True)
    divergence = (shares * np.log(shares * classes)).sum(axis=-2, keepdims=True) / math.log(classes)
    return np.sqrt(divergence + 1e-4)  # the root is too steep at 0 for rounding errors


def sigmoid(values: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(values / 2)

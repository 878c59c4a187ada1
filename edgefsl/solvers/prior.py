"""The estimated prior: class proportions and first weights for TIM, with no assumption of equal classes.

docs/methods.md gives the equations, with the symbols that the comments here use.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edgefsl.solvers.constants import Constants
from edgefsl.solvers.graph import Graph, build_graph
from edgefsl.solvers.ridge import ridge_scores
from edgefsl.solvers.task import GramTask, sigmoid, softmax, transposed

STEPS = 8
INERTIA = 0.2  # the part of its labels that a step keeps

# From a standardised task, first weights (..., K, N) and a prior (..., K, 1) to TIM's logits (..., K, Q).
Tim = Callable[[GramTask, np.ndarray, np.ndarray], np.ndarray]


class Guess(NamedTuple):
    """The state of label propagation. Each part is (..., K, Q)."""

    labels: np.ndarray  # P: probabilities
    votes: np.ndarray  # V: the neighbouring queries' labels
    crowds: np.ndarray  # C: the logarithm of how many other queries each class has
    logits: np.ndarray  # s: what the next labels follow


def with_estimated_prior(task: GramTask, tim: Tim, constants: Constants) -> np.ndarray:
    """Calibrated probabilities (..., K, Q) from `tim`, started from and pulled toward a first guess."""
    graph = build_graph(task, constants.affinity_sharpness)
    ridge = ridge_scores(graph.task, constants)
    scarcity = float((1 / task.shots).mean())  # ξ: 1 at one shot, and 0 at very many
    guess = propagate(graph, ridge, scarcity, constants)

    onehot = np.broadcast_to(task.onehot, (*task.batch, *task.onehot.shape))
    members = np.concatenate([onehot, guess.labels * graph.mass], axis=-1)
    prior = guess.labels @ task.presence.T + 1
    logits = constants.tim_weight * tim(graph.task, members / members.sum(axis=-1, keepdims=True), prior)
    logits += constants.propagation_weight * guess.logits
    logits += constants.vote_weight * (1 - scarcity) * guess.votes
    # Neighbours vote for large classes. Without this, rare ones, such as defects, would be outvoted.
    logits -= constants.rare_class_boost / math.sqrt(task.classes) * guess.crowds

    # A very large class has members close to every image. They would take over the rare classes.
    excess = 1 / graph.mass.sum(axis=-1, keepdims=True) - 1 / graph.distinct
    largest = (guess.labels @ transposed(graph.mass)).max(axis=-2, keepdims=True)
    trust = trust_in(graph.distinct, constants) / (1 + (2 * excess * largest) ** 4)
    return softmax(trust * logits + (1 - trust) * constants.ridge_scale * ridge)


def propagate(graph: Graph, ridge: np.ndarray, scarcity: float, constants: Constants) -> Guess:
    """Spread the examples' labels along the graph, evening out the classes only if they look even."""
    examples = graph.task.examples
    anchors = constants.example_pull * graph.task.onehot @ graph.affinities[..., :examples, :]
    anchors += constants.ridge_pull * (1 - scarcity) * ridge
    balancing = constants.balancing * (1 - 1 / graph.task.classes)
    shift_evidence = constants.shift_gate * graph.shift

    def guess_from(labels: np.ndarray) -> Guess:
        counts = labels @ transposed(graph.mass)
        evenness = sigmoid(-shift_evidence - constants.skew_gate * _skew(counts))
        votes = labels @ graph.affinities[..., examples:, :]
        crowds = np.log1p(np.maximum(counts - labels, 0))
        logits = anchors + constants.query_pull * scarcity * votes
        logits += (constants.crowding - balancing * evenness) * crowds
        return Guess(labels, votes, crowds, logits)

    guess = guess_from(np.full_like(ridge, 1 / graph.task.classes))
    for _ in range(STEPS):
        guess = guess_from(INERTIA * guess.labels + (1 - INERTIA) * softmax(guess.logits))
    return guess


def trust_in(distinct: np.ndarray, constants: Constants) -> np.ndarray:
    """t (..., 1, 1): how far to heed the other queries. A handful say little, and one alone says nothing."""
    others = np.square(distinct - 1)
    return others / (others + constants.half_trust**2)


def _skew(counts: np.ndarray) -> np.ndarray:
    """From 0 for equal `counts` (..., K, 1) to 1 for a single class: the root of a divergence."""
    classes = counts.shape[-2]
    shares = counts + 1
    shares /= shares.sum(axis=-2, keepdims=True)
    divergence = (shares * np.log(shares * classes)).sum(axis=-2, keepdims=True) / math.log(classes)
    return np.sqrt(divergence + 1e-4)  # the root is too steep at 0 for rounding errors

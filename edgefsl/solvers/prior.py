"""The estimated prior: class proportions and first weights for TIM, with no assumption of equal classes.

docs/reference/methods.md gives the equations, with the symbols that the comments here use.
"""

import math
from typing import NamedTuple

import numpy as np

from edgefsl.solvers.constants import STANDARD_SCALE, STEPS, Constants
from edgefsl.solvers.graph import Graph, build_graph, variance_within
from edgefsl.solvers.ridge import ridge_scores
from edgefsl.solvers.task import GramTask, row_dots, sigmoid, softmax, transposed


class Prior(NamedTuple):
    """What TIM starts from, and how its logits then join the other evidence."""

    task: GramTask  # standardised
    weights: np.ndarray  # (..., K, N) as coefficients of the images
    counts: np.ndarray  # (..., K, 1) the class proportions that the queries are pulled toward
    within: np.ndarray  # u (..., 1, 1): the variance within the guessed classes
    gain: np.ndarray  # (..., 1, 1) on TIM's logits
    bias: np.ndarray  # (..., K, Q) the other terms of the answer

    def answer(self, logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Calibrated probabilities (..., K, Q), from TIM's `logits` and its `weights` (..., K, N)."""
        # A mean of few images is noisy, and so far from every query. Unless that is taken off the distances,
        # large classes win, the more so as the classes overlap. No mean is noisier than a single image.
        noise = self.within * np.minimum(row_dots(weights, weights), 1)
        return softmax(self.gain * (logits + STANDARD_SCALE / 2 * noise) + self.bias)


def estimate_prior(task: GramTask, constants: Constants) -> Prior:
    graph = build_graph(task, constants.affinity_sharpness)
    ridge = ridge_scores(graph.task, graph.within, constants)
    labels, votes, crowds = propagate(graph, ridge, constants)

    onehot = np.broadcast_to(task.onehot, (*task.batch, *task.onehot.shape))
    members = np.concatenate([onehot, labels * graph.mass], axis=-1)
    # Neighbours vote for large classes. Without the second term, rare ones, such as defects, would lose.
    evidence = constants.tim_weight * votes - constants.rare_class_boost / math.sqrt(task.classes) * crowds
    trust = trust_in(graph, constants) * (1 - _dominance(graph, labels))
    scale = constants.logit_scale / (1 + constants.softening * trust)
    return Prior(
        graph.task,
        weights=members / members.sum(axis=-1, keepdims=True),
        counts=labels @ task.presence.T + 1,
        within=variance_within(graph.task.gram, members),
        gain=scale * trust * constants.tim_weight,
        bias=scale * (ridge + trust * evidence),
    )


def propagate(graph: Graph, ridge: np.ndarray, constants: Constants) -> tuple[np.ndarray, ...]:
    """Spread the examples' labels along the graph, evening out the classes only if they look even.

    Returns:
        The queries' labels P, their neighbours' votes V, and the crowds C, each (..., K, Q).
    """
    task = graph.task
    shots = float(1 / (1 / task.shots).mean())  # n: their harmonic mean, which weights the examples
    pulls = constants.neighbour_pull * graph.affinities
    from_examples, from_queries = np.split(pulls, [task.examples], axis=-2)
    anchors = shots * (task.onehot @ from_examples + constants.ridge_pull * ridge)

    labels = np.full_like(ridge, 1 / task.classes)
    for step in range(STEPS + 1):
        counts = labels @ transposed(graph.mass)
        votes, crowds = labels @ from_queries, np.log1p(np.maximum(counts - labels, 0))
        if step < STEPS:
            crowding = _crowding(counts, graph.shift, shots, constants)
            labels = softmax(anchors + votes / math.sqrt(shots) + crowding * crowds)
    return labels, votes, crowds


def trust_in(graph: Graph, constants: Constants) -> np.ndarray:
    """How far (..., 1, 1) to heed the other queries. A handful say little, and one alone says nothing."""
    others = graph.distinct - 1
    return others / (others + constants.half_trust)


def _crowding(counts: np.ndarray, shift: np.ndarray, shots: float, constants: Constants) -> np.ndarray:
    """The weight of a class's size: 1, as in Bayes' rule, but below 0 in a folder that looks even."""
    evenness = sigmoid(-constants.gate_sharpness * (shift + (1 - 1 / shots) * _skew(counts)))
    return 1 - constants.balancing * math.sqrt(shots) * evenness


def _skew(counts: np.ndarray) -> np.ndarray:
    """From 0 for equal `counts` (..., K, 1) to 1 for a single class: the root of a divergence."""
    classes = counts.shape[-2]
    shares = counts + 1
    shares /= shares.sum(axis=-2, keepdims=True)
    divergence = (shares * np.log(shares * classes)).sum(axis=-2, keepdims=True) / math.log(classes)
    return np.sqrt(divergence + 1e-4)  # the root is too steep at 0 for rounding errors


def _dominance(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """From 0 toward 1 as one class fills a large folder. Such a class has members close to every image."""
    largest = (labels @ transposed(graph.mass)).max(axis=-2, keepdims=True)
    return largest * (1 / graph.mass.sum(axis=-1, keepdims=True) - 1 / graph.distinct)

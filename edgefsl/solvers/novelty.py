"""How unlike every known class an image is, and when to call it unknown.

A ridge regression from the features to the classes gives each image a fit to each class, scaled so that a
typical member gets 1. Novelty is 1 minus the best fit: about 0 for a known image, and higher for a stranger.
"""

from functools import cached_property

import numpy as np

from edgefsl.solvers.chunks import MAX_EXAMPLES, chunk_size, in_chunks
from edgefsl.solvers.constants import FITTED
from edgefsl.solvers.graph import build_graph
from edgefsl.solvers.prior import sigmoid, trust_in_count
from edgefsl.solvers.ridge import MIN_VARIANCE, held_out_outputs, regress
from edgefsl.solvers.task import FeatureTask, one_hot

PENALTY = 0.2
# The threshold
WITHIN_SHARE = 0.9  # of the spread between classes: the most that is assumed within one
PRIOR_DEGREES = 0.5  # the degrees of freedom that a guessed spread is worth
PRIOR_SCORES = 3.0  # the held-out scores that a guessed deviation is worth
DEVIATION = 0.085  # of known images' novelty, at many classes that hardly differ
DEVIATIONS = 1.5  # above the mean: about 5% of known images lie beyond
CAUTION = 6.0  # more deviations, divided by the number of scores: a few may understate it
# Judging a folder together
LINK_SHARPNESS = 16.0
SMOOTHING, SMOOTHING_STEPS = 4.0, 4
STRETCH = 0.35  # smoothing narrows the scores; this keeps the one threshold right for them
SURPLUS = 0.6
EVEN, SHIFT, LEAN = 1.4, 70.0, 20.0


def typical_spread(features: np.ndarray, targets: np.ndarray) -> float:
    """The mean of 1 - cosine over pairs of images of one class, from unit features (N, D)."""
    onehot = one_hot(targets).astype(float)
    shots = onehot.sum(axis=1)
    return float(1 - (np.square(onehot @ features).sum() - shots.sum()) / (shots @ (shots - 1)))


class Novelty:
    """Scores images against a support set. One that scores above `threshold` fits no class."""

    def __init__(self, support: np.ndarray, targets: np.ndarray, spread: float) -> None:
        """`spread` is the backbone's `typical_spread`, which stands in where the examples show none."""
        self._support, self._targets = support, targets
        onehot = one_hot(targets)
        self._within, self._between = _spreads(support, targets, spread)
        self._levels = self._typical_fit(onehot.sum(axis=1))[:, None]
        self._weights = regress(support, onehot.T, PENALTY) / self._levels

    @cached_property
    def threshold(self) -> float:
        """Only rejecting needs it, and with many examples it costs more than all the rest."""
        members = one_hot(self._targets).T
        others = members.sum(axis=0) - members  # (S, K) the examples that are left when one is held out
        has_company = others.min(axis=1) > 0
        fits = held_out_outputs(self._support, members, PENALTY)[has_company]
        return self._threshold(1 - (fits / self._typical_fit(others[has_company])).max(axis=1))

    def scores(self, queries: np.ndarray, *, together: bool = False) -> np.ndarray:
        """Novelty (Q,) of unit features (Q, D). With `together`, the queries inform each other's scores."""
        examples, classes = len(self._support), len(self._weights)
        if together and len(queries) > 1 and classes > 1 and examples <= MAX_EXAMPLES:
            return in_chunks(self._scores_together, queries, chunk_size(examples, classes))
        return 1 - (self._weights @ queries.T).max(axis=0)

    def _scores_together(self, queries: np.ndarray) -> np.ndarray:
        task = FeatureTask(self._targets, self._support, queries).with_gram()
        graph = build_graph(task, LINK_SHARPNESS, FITTED.duplicate_sharpness)
        examples, mass = task.examples, graph.mass[0]

        # What the folder has more of than the examples is probably strange. In an uneven folder it is only
        # the commonest class, so this counts for as much as the folder looks even.
        shares = mass / mass.sum()
        of_examples, of_queries = np.split(graph.task.gram[:, examples:] @ shares, [examples])
        surplus = of_queries - of_queries @ shares + task.onehot @ of_examples[:, None] / task.shots
        evenness = sigmoid(EVEN - SHIFT * graph.shift - LEAN * graph.lean)
        trust = trust_in_count(mass.sum(), FITTED)
        own = 1 - (self._weights @ queries.T - SURPLUS * evenness * trust * surplus / self._levels).max(
            axis=0
        )

        # Neighbours are known or strange together. An image with none keeps its own score.
        links = SMOOTHING * graph.links[examples:]
        degrees, smoothed = links.sum(axis=0), own
        for _ in range(SMOOTHING_STEPS):
            smoothed = (own + smoothed @ links) / (1 + degrees)
        return smoothed + STRETCH * smoothed * degrees / (1 + degrees)

    def _typical_fit(self, shots: np.ndarray) -> np.ndarray:
        """The regression's output for a new member of a class of `shots` examples, if classes are alike."""
        classes = shots.shape[-1]
        noise = self._within + PENALTY
        own = shots * (self._between - self._within)
        common = own + shots * classes * (1 - self._between)
        return (common / (common + noise) + (classes - 1) * own / (own + noise)) / classes

    def _threshold(self, held_out: np.ndarray) -> float:
        """From the novelty (H,) of each example that has classmates, with itself left out."""
        guessed = DEVIATION * (1 + 3 / len(self._weights)) * self._within / self._between
        weight = len(held_out) + PRIOR_SCORES
        mean = held_out.sum() / weight
        variance = (np.square(held_out - mean).sum() + PRIOR_SCORES * guessed**2) / weight
        return float(mean + (DEVIATIONS + CAUTION / weight) * np.sqrt(variance))


def _spreads(support: np.ndarray, targets: np.ndarray, typical: float) -> tuple[float, float]:
    """The mean of 1 - cosine within a class, and between classes."""
    onehot = one_hot(targets)
    classes, degrees = len(onehot), len(targets) - len(onehot)
    between, within = 1.0, max(typical, MIN_VARIANCE)
    if classes > 1:
        means = (onehot @ support / onehot.sum(axis=1, keepdims=True)).astype(float)
        cosine = (np.square(means.sum(axis=0)).sum() - np.square(means).sum()) / (classes * (classes - 1))
        between = float(np.clip(1 - cosine, MIN_VARIANCE, 1))
        within = (min(within, WITHIN_SHARE * between) * WITHIN_SHARE * between) ** 0.5
    if degrees:
        seen = max(typical_spread(support, targets), MIN_VARIANCE)
        within = seen * (within / seen) ** (PRIOR_DEGREES / (degrees + PRIOR_DEGREES))
    return min(within, WITHIN_SHARE * between), between

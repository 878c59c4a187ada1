"""Open-set recognition: how unlike every known class an image is, and when to call it unknown.

A ridge regression from the features to the classes gives each image a fit to each class, scaled so that a
typical member gets 1. Novelty is 1 minus the best fit: about 0 for a known image, and higher for one that is
out of distribution. docs/reference/methods.md gives the equations.
"""

import math
from functools import cached_property
from statistics import NormalDist

import numpy as np

from edgefsl.errors import InputError
from edgefsl.solvers.constants import FITTED, STEPS
from edgefsl.solvers.graph import build_graph
from edgefsl.solvers.prior import trust_in
from edgefsl.solvers.ridge import MIN_VARIANCE, Regression
from edgefsl.solvers.sampling import MAX_EXAMPLES, Sample, draw_sample, sample_size
from edgefsl.solvers.task import FeatureTask, one_hot, sigmoid

FALSE_REJECTS = 0.05
PENALTY = 0.2
# Priors, for when there are too few examples to estimate from
MAX_WITHIN = 0.9  # largest within-class spread, as a share of the between-class spread
DEVIATION = 0.42  # standard deviation of known images' novelty when the two spreads are equal
ALLOWANCE = 1.15  # extra novelty allowed to a one-shot class beside a large one, in deviations
PRIOR_SCORES = 3.0  # largest weight of the prior deviation, in held-out scores
# Transduction
STRETCH = 0.45  # restores the scores' spread after smoothing, so that the same threshold holds
SURPLUS = 1.5
SHIFT_GATE = 60.0


def typical_spread(features: np.ndarray, targets: np.ndarray) -> float:
    """The mean of 1 - cosine over pairs of images of one class, from unit features (N, D)."""
    shots = np.bincount(targets)
    sums = (one_hot(targets) @ features).astype(float)
    return float(1 - (np.square(sums).sum() - shots.sum()) / (shots @ (shots - 1)))


class Novelty:
    """Scores images against a support set.

    Args:
        support: The unit features (S, D) of examples that are not near-duplicates of each other.
        targets: Their classes (S,), which cover 0 to K - 1.
        spread: The backbone's `typical_spread`, which stands in where the examples show none.
    """

    def __init__(self, support: np.ndarray, targets: np.ndarray, spread: float) -> None:
        self._support, self._targets, self._onehot = support, targets, one_hot(targets)
        self._shots = self._onehot.sum(axis=1, keepdims=True)
        self._spread = spread
        self._within, self._between = _spreads(support, targets, spread)
        self._deviations = DEVIATION * (1 + 0.6 / len(self._shots)) * self._within / self._between
        # The larger classes set the threshold, and a smaller one is less well known than they are.
        self._allowances = ALLOWANCE * self._deviations * (1 / self._shots - 1 / self._shots.max())
        self._regression = Regression(support, PENALTY)
        self._levels = self._typical_fit(self._shots)
        self._weights = self._regression.weights(self._onehot.T) / self._levels

    def scores(self, queries: np.ndarray, *, transductive: bool = False) -> np.ndarray:
        """Novelty (Q,) of unit features (Q, D). If `transductive`, the queries inform each other's."""
        own, classes = self._own_scores(queries), len(self._shots)
        if not transductive or len(queries) < 2 or classes == 1 or len(self._support) > MAX_EXAMPLES:
            return own
        sample = draw_sample(queries, sample_size(classes))
        scores = self._transductive_scores(sample)
        if len(scores) == len(queries):
            return scores
        return own + sample.extend(scores[None] - self._own_scores(sample.features)).logits(queries)[0]

    def threshold(self, false_rejects: float = FALSE_REJECTS) -> float:
        """The novelty that about the share `false_rejects` of known images lie above."""
        if not 0 < false_rejects < 1:
            raise InputError(f"the rate of false rejects must lie between 0 and 1, not {false_rejects}")
        held_out, deviations = self._held_out_scores, -NormalDist().inv_cdf(false_rejects)
        if not len(held_out):
            # Classes that lie close together cannot vary much, and the more there are, the surer that is.
            tightening = max(self._between, self._spread) ** math.log(max(len(self._shots) - 1, 1))
            return float(deviations * self._deviations.mean() * tightening)
        # The prior deviation is wide, so its weight falls to one score as held-out scores come in.
        guessed = float(np.interp(len(held_out), [3, 9], [PRIOR_SCORES, 1]))
        weight = len(held_out) + guessed
        mean = held_out.sum() / weight
        variance = (np.square(held_out - mean).sum() + guessed * self._deviations.mean() ** 2) / weight
        normal = float(mean + deviations * np.sqrt(variance))
        # Scores are not quite normal. With enough of them in the tail, their own quantile takes over.
        in_tail = len(held_out) * false_rejects
        quantile = float(np.quantile(held_out, 1 - false_rejects, method="weibull"))
        return (in_tail**2 * quantile + PRIOR_SCORES**2 * normal) / (in_tail**2 + PRIOR_SCORES**2)

    @cached_property
    def _held_out_scores(self) -> np.ndarray:
        """The novelty of each example that has classmates, had it been left out. Only rejecting needs it."""
        others = self._shots - self._onehot
        has_company = others.min(axis=0) > 0
        fits = self._regression.held_out(self._onehot.T).T[:, has_company]
        return self._novelty(fits / self._typical_fit(others[:, has_company]))

    def _own_scores(self, queries: np.ndarray) -> np.ndarray:
        return self._novelty(self._weights @ queries.T)

    def _novelty(self, fits: np.ndarray) -> np.ndarray:
        return 1 - (fits + self._allowances).max(axis=0)

    def _transductive_scores(self, sample: Sample) -> np.ndarray:
        task = FeatureTask(self._targets, self._support, *sample).with_gram()
        graph = build_graph(task, FITTED.affinity_sharpness)
        examples = task.examples

        # The queries' mean is shifted from the examples' toward unknown objects. In an imbalanced folder it
        # is shifted toward the commonest class instead, so the term is weighted by the folder's balance.
        shares = graph.mass[0] / graph.mass.sum()
        of_examples, of_queries = np.split(graph.task.gram[:, examples:] @ shares, [examples])
        surplus = of_queries - of_queries @ shares + task.onehot @ of_examples[:, None] / task.shots
        surplus *= SURPLUS * sigmoid(-SHIFT_GATE * graph.shift) * trust_in(graph, FITTED)
        own = self._novelty(self._weights @ sample.features.T - surplus / self._levels)

        # Neighbours are known or unknown together. An image with none keeps its own score.
        affinities = graph.affinities[examples:]
        degrees, smoothed = affinities.sum(axis=0), own
        for _ in range(STEPS):
            smoothed = (own + smoothed @ affinities) / (1 + degrees)
        return smoothed + STRETCH * smoothed * degrees / (1 + degrees)

    def _typical_fit(self, shots: np.ndarray) -> np.ndarray:
        """The regression's output for a new member of a class of `shots` (K, ...), if classes are alike."""
        classes = len(shots)
        noise = self._within + PENALTY
        own = shots * (self._between - self._within)
        common = own + shots * classes * (1 - self._between)
        return (common / (common + noise) + (classes - 1) * own / (own + noise)) / classes


def _spreads(support: np.ndarray, targets: np.ndarray, typical: float) -> tuple[np.ndarray, float]:
    """The mean of 1 - cosine within each class (K, 1), and between classes."""
    onehot = one_hot(targets)
    classes, shots = len(onehot), onehot.sum(axis=1, keepdims=True)
    between = 1.0
    if classes > 1:
        means = (onehot @ support / shots).astype(float)
        cosine = (np.square(means.sum(axis=0)).sum() - np.square(means).sum()) / (classes * (classes - 1))
        between = float(np.clip(1 - cosine, MIN_VARIANCE, 1))
    most = MAX_WITHIN * between
    guessed = (np.clip(typical, MIN_VARIANCE, most).item() * most**2) ** (1 / 3)
    seen = max(typical_spread(support, targets), MIN_VARIANCE) if shots.max() > 1 else guessed
    # Geometric mean of the observed spread and the prior, whose weight is half an example.
    return np.minimum(seen * (guessed / seen) ** (1 / (2 * shots - 1)), most), between

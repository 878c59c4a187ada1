"""Spread: how the log scores of good parts vary, estimated from a few held-out examples."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from edgefsl.inspection.matches import Matches
from edgefsl.solvers.calibration import robust_deviation

PRIOR_DEVIATION, PRIOR_BROAD_DEVIATION = 0.2, 0.1  # usual for good parts' scores, and their broad scores
PRIOR_WEIGHT = 4  # in examples
TAIL_DEGREES = 5  # of Student's t: odd good parts are commoner than a normal distribution has them
FAR, BROADLY_FAR = 3.5, 2.5  # robust deviations over the median, at which an example is far from the others
TAPER = 0.2  # of that way, over which an example's weight falls to 0, so that the threshold never jumps


class Spread(NamedTuple):
    """The mean and deviation of a new good part's log score."""

    mean: float  # through any camera: the examples and their degraded copies each count for half
    deviation: float
    own_mean: float  # through the examples' own camera
    own_deviation: float

    @classmethod
    def of(cls, good: Matches, degraded: Matches) -> "Spread":
        """From held-out examples, and degraded copies of the first few."""
        both = Matches.concatenate([good, degraded])
        weights = np.clip((1 - strangeness(good, both)) / TAPER, 1e-6, 1)
        halves = np.concatenate([part / part.sum() for part in (weights, weights[: len(degraded)])])
        return cls(*_moments(both.scores, halves, len(good)), *_moments(good.scores, weights, len(good)))

    def threshold(self, false_rejects: float) -> float:
        """The log score that about `false_rejects` of good parts exceed."""
        normal = NormalDist().inv_cdf(1 - false_rejects)
        student = normal + (normal**3 + normal) / (4 * TAIL_DEGREES)  # Cornish and Fisher's first term
        return max(self.mean + normal * self.deviation, self.own_mean + student * self.own_deviation)


def strangeness(queries: Matches, good: Matches) -> np.ndarray:
    """How far (N,) each query scores above most of `good`. Above 1 it is far from them."""
    return np.maximum(
        _deviations(queries.scores, good.scores, PRIOR_DEVIATION) / FAR,
        _deviations(queries.broad_scores, good.broad_scores, PRIOR_BROAD_DEVIATION) / BROADLY_FAR,
    )


def _moments(scores: np.ndarray, weights: np.ndarray, count: int) -> tuple[float, float]:
    """The mean of `scores`, which come from `count` examples, and a new score's deviation from it."""
    shares = weights / weights.sum()
    mean = float(shares @ scores)
    variance = shares @ np.square(scores - mean) / max(1 - shares @ shares, 1e-6)
    return mean, _shrunk(math.sqrt(variance), count, PRIOR_DEVIATION) * math.sqrt(1 + 1 / count)


def _deviations(scores: np.ndarray, good: np.ndarray, prior: float) -> np.ndarray:
    return (scores - np.median(good)) / _shrunk(robust_deviation(good), len(good), prior)


def _shrunk(deviation: float, count: int, prior: float) -> float:
    """The fewer the examples, the nearer their deviation is drawn to the usual one."""
    trust = (count - 1) / (count - 1 + PRIOR_WEIGHT)
    return max(deviation, PRIOR_DEVIATION / 4) ** trust * prior ** (1 - trust)

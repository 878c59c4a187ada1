"""Spread: how the log scores of good parts vary, estimated from a few held-out examples."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from edgefsl.solvers.calibration import robust_deviation

PRIOR_DEVIATION, PRIOR_WEIGHT = 0.2, 4  # of good parts' log scores, and the examples that this is worth
# In robust deviations over the median. An example's weight falls from 1 to 0 between these, so that a slight
# change of it can't make the threshold jump.
ORDINARY, FAR = 2.5, 3.5


class Spread(NamedTuple):
    """The normal distribution of a new good part's log score."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, good: np.ndarray, degraded: np.ndarray) -> "Spread":
        """From examples' scores, and those of degraded copies of the first few. Each set counts for half."""
        weights = np.clip((FAR - deviations(good, good)) / (FAR - ORDINARY), 1e-6, 1)
        shares = np.concatenate([part / part.sum() for part in (weights, weights[: len(degraded)])]) / 2
        scores = np.concatenate([good, degraded])
        mean = float(shares @ scores)
        variance = shares @ np.square(scores - mean) / (1 - shares @ shares)
        return cls(mean, _shrunk(math.sqrt(variance), len(good)) * math.sqrt(1 + 1 / len(good)))

    def threshold(self, false_rejects: float) -> float:
        """The log score that about `false_rejects` of good parts exceed."""
        return self.mean + self.deviation * NormalDist().inv_cdf(1 - false_rejects)


def deviations(scores: np.ndarray, good: np.ndarray) -> np.ndarray:
    """How far `scores` lie above most of `good`, in a deviation that a few bad examples can't inflate."""
    return (scores - np.median(good)) / _shrunk(robust_deviation(good), len(good))


def _shrunk(deviation: float, count: int) -> float:
    """The fewer the examples, the nearer their deviation is drawn to the usual one."""
    trust = (count - 1) / (count - 1 + PRIOR_WEIGHT)
    return max(deviation, PRIOR_DEVIATION / 4) ** trust * PRIOR_DEVIATION ** (1 - trust)

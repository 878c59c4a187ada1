"""A threshold from the scores of images that should be accepted, though a few may be bad."""

import math
from statistics import NormalDist

import numpy as np

MIN_CALIBRATION_IMAGES = 10
MAX_BAD_SHARE = 0.1
TAIL_MARGIN = 1.0  # deviations beyond a normal distribution's threshold, where a score counts as bad

_quantile = NormalDist().inv_cdf


def calibrated_threshold(scores: np.ndarray, false_rejects: float) -> float:
    """The split-conformal quantile, which a new score exceeds with a chance of at most `false_rejects`.

    Up to a tenth of the scores are first left out, if they lie far above the rest. Where the scores are too
    few to hold the quantile, a normal tail extends them.
    """
    ordered = np.sort(scores)
    far = np.median(scores) + robust_deviation(scores) * (_quantile(1 - false_rejects) + TAIL_MARGIN)
    count = max(int(np.sum(scores <= far)), len(scores) - math.ceil(MAX_BAD_SHARE * len(scores)))
    deviation = ordered[:count].std()
    rank = math.ceil((count + 1) * (1 - false_rejects))
    if rank <= count:
        # Just above the score, so that rounding on another back end doesn't reject that very image.
        return float(ordered[rank - 1] + 1e-3 * deviation)
    beyond = _quantile(1 - false_rejects) - _quantile(count / (count + 1))
    return float(ordered[count - 1] + deviation * beyond)


def robust_deviation(scores: np.ndarray) -> float:
    """The standard deviation that the median absolute deviation implies."""
    return float(np.median(np.abs(scores - np.median(scores)))) / _quantile(0.75)

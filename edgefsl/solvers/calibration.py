"""A threshold from the scores of images that should be accepted."""

import math
from statistics import NormalDist

import numpy as np

MIN_CALIBRATION_IMAGES = 10


def calibrated_threshold(scores: np.ndarray, false_rejects: float) -> float:
    """The split-conformal quantile: the chance that a new score exceeds it is at most `false_rejects`.

    Where the scores are too few to hold that quantile, a normal tail extends them.
    """
    rank = math.ceil((len(scores) + 1) * (1 - false_rejects))
    ordered = np.sort(scores)
    if rank <= len(scores):
        # Just above the score, so that rounding on another back end doesn't reject that very image.
        return float(ordered[rank - 1] + 1e-3 * scores.std())
    quantile = NormalDist().inv_cdf
    return float(
        ordered[-1] + scores.std() * (quantile(1 - false_rejects) - quantile(len(scores) / (len(scores) + 1)))
    )

"""An image's log score: the highest that any kind of evidence gives."""

from statistics import NormalDist

import numpy as np

from edgefsl.inspection.matches import Matches
from edgefsl.inspection.references import References
from edgefsl.solvers.novelty import FALSE_REJECTS

OVERALL_ALLOWANCE = 4.5  # squared z-distance of whole-image statistics that counts as a typical good score
PRIOR_VARIANCE = 0.4  # of those statistics, which a few examples understate
CATEGORY_DISCOUNT = 0.65  # deviations off the patches' evidence, so that with novelty the total rate holds
MAX_EXCESS = 10.0  # of a log score over the mean; keeps anomalies finite
MIN_POSE_DEVIATION = 0.03  # in each measure: of the frame's side, of a logarithm, or of a sine
POSE_SHARE = 0.1  # of the false rejects, for a part's pose
POSE_TAIL = 2  # a deviation from few examples may be half the true one

DEFAULT_DEVIATIONS = NormalDist().inv_cdf(1 - FALSE_REJECTS)


class AnomalyScore:
    """Scores matches on the scale of the good examples' patches."""

    def __init__(self, references: References) -> None:
        good, self.spread = references.good, references.spread
        overall = np.concatenate([good.overall, references.degraded.overall])
        self._centre = overall.mean(axis=0)
        self._variance = overall.var(axis=0).sum() + PRIOR_VARIANCE / len(good) ** 2
        poses = np.ma.masked_invalid(good.poses)
        self._pose = poses.mean(axis=0).filled(np.nan)
        self._pose_deviations = np.maximum(poses.std(axis=0).filled(0), MIN_POSE_DEVIATION)

    def __call__(
        self, queries: Matches, novelty: np.ndarray | None = None, is_category: bool = False
    ) -> np.ndarray:
        """Scores (N,). `novelty` is that of the pooled features, as a multiple of its threshold."""
        mean, deviation = self.spread.mean, self.spread.deviation
        excess = np.maximum(queries.scores, self.overall(queries)) - mean
        if novelty is not None:
            excess -= deviation * CATEGORY_DISCOUNT * is_category
            excess = np.maximum(excess, deviation * DEFAULT_DEVIATIONS * novelty)
        return mean + np.minimum(excess, MAX_EXCESS)

    def overall(self, queries: Matches) -> np.ndarray:
        """The score (N,) that each image earns as a whole, as a part of the wrong colour does."""
        variances = np.square(queries.overall - self._centre).sum(axis=1) / self._variance
        return self.spread.mean + np.log(variances / OVERALL_ALLOWANCE + 1e-12)

    def pose_anomalies(self, queries: Matches, false_rejects: float) -> np.ndarray:
        """How far (N,) each part's place, size, shape or angle is from the examples'. Above 1 it fails."""
        deviations = np.nan_to_num(np.abs(queries.poses - self._pose) / self._pose_deviations)
        return deviations.max(axis=1) / (POSE_TAIL * NormalDist().inv_cdf(1 - POSE_SHARE * false_rejects))

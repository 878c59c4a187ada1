"""The inspection head: pass or fail first, then the name of the defect."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from edgefsl.images import Region
from edgefsl.inspection.matches import Matches
from edgefsl.inspection.naming import DefectNamer
from edgefsl.inspection.references import References
from edgefsl.locating.areas import label_areas
from edgefsl.solvers.calibration import calibrated_threshold
from edgefsl.solvers.novelty import FALSE_REJECTS
from edgefsl.solvers.task import sigmoid

# An image's score
SHIFT_ALLOWANCE = 4.5  # an image this many variances from the good ones overall scores as their mean does
MAX_EXCESS = 10.0  # of a log score over the mean; keeps anomalies finite
# The threshold
DEGRADED_SHARE = 0.5  # of what degrading adds to the good examples' scores, which the threshold allows for
PRIOR_DEVIATION, PRIOR_WEIGHT = 0.2, 4  # of good images' log scores, and the examples that this is worth
PRIOR_VARIANCE = 0.4  # of `Matches.overall`, which a few examples understate
LONE_EXAMPLE_MARGIN = 1.2  # from the log score of a lone example's degraded copy to that of another part
CATEGORY_DISCOUNT = 0.65  # deviations off the patches' evidence, so that the total false rejects hold
# The answer
SPOT_LEVEL = 0.5  # of the peak's heat: the edge of a defect's box
MAX_CONFIDENCE = 0.99

LOGISTIC_PER_NORMAL = 1.7  # a logistic curve of this slope follows the normal distribution's
DEFAULT_DEVIATIONS = NormalDist().inv_cdf(1 - FALSE_REJECTS)


class Judgement(NamedTuple):
    """The head's answer for one image."""

    anomaly: float  # above 1 it fails
    failure: float  # the probability that it is defective
    shares: np.ndarray | None  # (K,) of that probability, for each kind of taught defect
    kind: int | None  # None if it passes, or if its defect is unknown
    nearest_good: int
    nearest_defect: int | None
    heatmap: np.ndarray  # (h, w) over `region`, on the scale of `anomaly`
    region: Region  # in source pixels
    boxes: tuple[Region, ...]  # in source pixels, the worst first; none on a pass


class InspectionHead:
    """Passes or fails images by their matches, and names their defects."""

    def __init__(
        self,
        references: References,
        defects: Matches | None,
        kinds: np.ndarray,
        calibration: Matches | None,
        ratio: float,
    ) -> None:
        self.references, self._defects, self._calibration, self._ratio = (
            references,
            defects,
            calibration,
            ratio,
        )
        self._score = AnomalyScore(references.good, references.degraded)
        self._namer = DefectNamer(defects, kinds, references.bank.patches) if defects else None

    def threshold(self, false_rejects: float) -> float:
        """The score that is an anomaly of 1."""
        if not self._calibration:
            return self._ratio * math.exp(self._score.threshold(false_rejects))
        return math.exp(calibrated_threshold(self._score(self._calibration), false_rejects))

    def held_out_anomalies(self, false_rejects: float) -> tuple[dict[int, float], dict[int, float]]:
        """Those of the good examples by their index, and those of the defects by their row."""
        good, defects = (
            (np.exp(self._score(matches)) / self.threshold(false_rejects)).tolist() if matches else []
            for matches in (self.references.good, self._defects)
        )
        return dict(zip(self.references.rows.tolist(), good, strict=True)), dict(enumerate(defects))

    def judge(
        self,
        matches: Matches,
        false_rejects: float,
        reject: bool,
        novelty: np.ndarray | None = None,
        is_category: bool = False,
    ) -> list[Judgement]:
        """A judgement for each row."""
        scores = self._score(matches, novelty, CATEGORY_DISCOUNT * is_category)
        anomalies = np.exp(scores, dtype=float) / self.threshold(false_rejects)
        return [
            self._judge(matches[[row]], anomaly, reject) for row, anomaly in enumerate(anomalies.tolist())
        ]

    def _judge(self, match: Matches, anomaly: float, reject: bool) -> Judgement:
        logit = np.array(LOGISTIC_PER_NORMAL * math.log(anomaly) / self._score.deviation)
        failure = float(np.clip(sigmoid(logit), 1 - MAX_CONFIDENCE, MAX_CONFIDENCE))
        nearest = int(
            self.references.rows[np.square(match.overall - self.references.good.overall).sum(1).argmin()]
        )
        shares = kind = nearest_defect = None
        if self._namer:
            (shares,), (is_taught,), (row,) = self._namer(match)
            if anomaly > 1 and (is_taught or not reject):
                kind, nearest_defect = int(shares.argmax()), int(row)
        heatmap = match.heat[0] * np.float32(anomaly / math.exp(match.scores[0]))
        region = Region(*match.regions[0].tolist())
        boxes = defect_boxes(heatmap, region) if anomaly > 1 else ()
        return Judgement(anomaly, failure, shares, kind, nearest, nearest_defect, heatmap, region, boxes)


class AnomalyScore:
    """The log score of an image: the highest that any kind of evidence gives."""

    def __init__(self, good: Matches, degraded: Matches) -> None:
        degrading = max(degraded.scores.mean() - good.scores.mean(), 0)
        margin = LONE_EXAMPLE_MARGIN if len(good) == 1 else DEGRADED_SHARE * degrading
        self.mean = float(good.scores.mean() + margin)
        self.deviation = _deviation(good.scores, degraded.scores)
        overall = np.concatenate([good.overall, degraded.overall])
        self._centre = overall.mean(axis=0)
        self._variance = overall.var(axis=0).sum() + PRIOR_VARIANCE / len(good) ** 2

    def __call__(
        self, queries: Matches, novelty: np.ndarray | None = None, discount: float = 0
    ) -> np.ndarray:
        """Scores (N,). `novelty` counts too, and `discount` deviations are then taken off the rest."""
        excess = np.maximum(queries.scores, self.overall(queries)) - self.mean
        if novelty is not None:
            excess = self.deviation * np.maximum(
                excess / self.deviation - discount, DEFAULT_DEVIATIONS * novelty
            )
        return self.mean + np.minimum(excess, MAX_EXCESS)

    def overall(self, queries: Matches) -> np.ndarray:
        """The score (N,) that each image earns as a whole, as a missing part or a covered lens does."""
        variances = np.square(queries.overall - self._centre).sum(axis=1) / self._variance
        return self.mean + np.log(variances / SHIFT_ALLOWANCE + 1e-12)

    def threshold(self, false_rejects: float) -> float:
        """The score that about `false_rejects` of good images exceed."""
        return self.mean + self.deviation * NormalDist().inv_cdf(1 - false_rejects)


def _deviation(*scores: np.ndarray) -> float:
    """A new score's deviation from the mean, given the examples' scores (G,) in one view or more.

    The fewer the examples, the nearer it is to the usual.
    """
    count = len(scores[0])
    degrees = count - 1
    seen = math.sqrt(np.var(scores, axis=1, ddof=1).mean()) if degrees else PRIOR_DEVIATION
    seen = max(seen, PRIOR_DEVIATION / 4)
    shrunk = seen * (PRIOR_DEVIATION / seen) ** (PRIOR_WEIGHT / (degrees + PRIOR_WEIGHT))
    return shrunk * math.sqrt(1 + 1 / count)


def defect_boxes(heatmap: np.ndarray, region: Region) -> tuple[Region, ...]:
    """A box for each hot area of a heat map that covers `region`, the hottest first."""
    labels, count = label_areas(heatmap >= SPOT_LEVEL * heatmap.max())
    boxes = []
    for area in sorted((labels == label for label in range(1, count + 1)), key=lambda a: -heatmap[a].max()):
        cells = np.argwhere(area)[:, ::-1]
        box = Region(*cells.min(0).tolist(), *(np.ptp(cells, axis=0) + 1).tolist())
        box = box.scaled((heatmap.shape[1], len(heatmap)), region[2:])
        boxes.append(box._replace(x=box.x + region.x, y=box.y + region.y))
    return tuple(boxes)

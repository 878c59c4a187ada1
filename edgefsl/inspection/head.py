"""The inspection head: pass or fail first, then the name of the defect."""

import math
from typing import NamedTuple

import numpy as np

from edgefsl.images import Region
from edgefsl.inspection.heatmaps import defect_boxes, over_region
from edgefsl.inspection.matches import PEAK_RESIDUAL, Matches
from edgefsl.inspection.naming import DefectNamer
from edgefsl.inspection.references import References
from edgefsl.inspection.score import AnomalyScore
from edgefsl.solvers.calibration import calibrated_threshold
from edgefsl.solvers.task import sigmoid

TAUGHT_RATIO = 2  # of squared distances, as in a ratio test
MAX_CONFIDENCE = 0.99
LOGISTIC_PER_NORMAL = 1.7  # a logistic curve of this slope follows the normal distribution's


class Judgement(NamedTuple):
    """The head's answer for one crop."""

    anomaly: float  # above 1 it fails
    failure: float  # the probability that it is defective
    shares: np.ndarray | None  # (K,) of that probability, for each kind of taught defect
    kind: int | None  # None if it passes, or if its defect is unknown
    nearest_good: int  # an index into the good examples
    nearest_defect: int | None  # a row of the defects, if it has a kind
    heatmap: np.ndarray  # (h, w) over the crop's region, on the scale of `anomaly`
    boxes: tuple[Region, ...]  # in source pixels, the worst first; none on a pass


class InspectionHead:
    """Passes or fails crops by their matches, and names their defects. It works from any thread.

    Args:
        references: What was learnt from the good examples.
        defects: The matches of the defects' examples, if there are any.
        kinds: The kind of each, from 0 to K - 1.
        calibration: The matches of mostly good parts, which then set the threshold.
        ratio: Multiplies the threshold that the good examples give.
    """

    def __init__(
        self,
        references: References,
        defects: Matches | None,
        kinds: np.ndarray,
        calibration: Matches | None,
        ratio: float,
    ) -> None:
        self._references, self._defects, self._ratio = references, defects, ratio
        self._score = AnomalyScore(references)
        self._calibration = self._score(calibration) if calibration else None
        self._namer = DefectNamer(defects, kinds, references.search.bank.patches) if defects else None

    def threshold(self, false_rejects: float) -> float:
        """The score that is an anomaly of 1."""
        if self._calibration is None:
            return self._ratio * math.exp(self._score.spread.threshold(false_rejects))
        return math.exp(calibrated_threshold(self._calibration, false_rejects))

    def anomalies(self, matches: Matches, false_rejects: float) -> np.ndarray:
        """One for each row, by its patches and pose."""
        return self._anomalies(matches, self._score(matches), false_rejects)

    def held_out_anomalies(self, false_rejects: float) -> tuple[dict[int, float], dict[int, float]]:
        """What examples would get as queries: good ones by their index, and defects by their row."""
        good = self.anomalies(self._references.good, false_rejects).tolist()
        defects = self.anomalies(self._defects, false_rejects).tolist() if self._defects else []
        return dict(zip(self._references.rows, good, strict=True)), dict(enumerate(defects))

    def judge(
        self,
        matches: Matches,
        false_rejects: float,
        reject: bool,
        novelty: np.ndarray | None = None,
        is_category: bool = False,
    ) -> list[Judgement]:
        """One for each row.

        Args:
            matches: Those of the crops.
            false_rejects: The share of good parts that may fail.
            reject: Leave a defect unnamed if it is like no taught one.
            novelty: That of each crop's pooled features among the good ones, as a multiple of its threshold.
            is_category: The good examples vary as a category does, and not as one part.
        """
        anomalies = self._anomalies(
            matches, self._score(matches, novelty, is_category), false_rejects
        ).tolist()
        threshold = self.threshold(false_rejects)
        # A part that fails by its pose alone, or is more wrong overall than in a spot, is wrong all over.
        overall = self._score.overall(matches) > np.maximum(matches.scores, math.log(threshold))
        posed = (self._score.pose_anomalies(matches, false_rejects) > 1) & (
            np.exp(matches.scores) <= threshold
        )
        return [
            self._judge(matches[[row]], anomaly, (overall | posed)[row], reject)
            for row, anomaly in enumerate(anomalies)
        ]

    def _anomalies(self, matches: Matches, scores: np.ndarray, false_rejects: float) -> np.ndarray:
        anomalies = np.exp(scores) / self.threshold(false_rejects)
        anomalies = np.maximum(anomalies, self._score.pose_anomalies(matches, false_rejects))
        if not self._defects:
            return anomalies
        # A spot that is much nearer to a taught defect than to any good example's fails, however faint.
        nearness = _nearest_spot(matches, self._references.good) / _nearest_spot(matches, self._defects)
        taught = np.minimum(nearness / TAUGHT_RATIO, TAUGHT_RATIO)
        return np.where(taught > 1, np.maximum(anomalies, taught), anomalies)

    def _judge(self, match: Matches, anomaly: float, all_over: bool, reject: bool) -> Judgement:
        logit = np.array(LOGISTIC_PER_NORMAL * math.log(anomaly) / self._score.spread.deviation)
        failure = float(np.clip(sigmoid(logit), 1 - MAX_CONFIDENCE, MAX_CONFIDENCE))
        distances = np.square(match.overall - self._references.good.overall).sum(axis=1)
        nearest_good = self._references.rows[distances.argmin()]
        shares = kind = nearest_defect = None
        if self._namer:
            [shares], [is_taught], [row] = self._namer(match)
            if anomaly > 1 and (is_taught or not reject):
                kind, nearest_defect = int(shares.argmax()), int(row)

        region, [score] = Region(*match.regions[0].tolist()), match.scores
        heatmap = over_region(match.heat[0], match.windows[0], region) * np.float32(anomaly / math.exp(score))
        if all_over:
            heatmap[:] = anomaly
        boxes = defect_boxes(heatmap, region) if anomaly > 1 else ()
        return Judgement(anomaly, failure, shares, kind, nearest_good, nearest_defect, heatmap, boxes)


def _nearest_spot(queries: Matches, examples: Matches) -> np.ndarray:
    """The distance (N,) from each query's worst spot to the nearest example's. Examples skip their own."""
    likeness = queries.unit(PEAK_RESIDUAL) @ examples.unit(PEAK_RESIDUAL).T
    if queries is examples:
        np.fill_diagonal(likeness, -1)
    return np.maximum(1 - likeness.max(axis=1), 1e-6)

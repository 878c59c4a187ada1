"""The inspection head: pass or fail first, then the name of the defect."""

import math
from functools import cached_property
from statistics import NormalDist

import numpy as np

from edgefsl.solvers.calibration import calibrated_threshold
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import UNKNOWN, PooledHead, Scores
from edgefsl.solvers.novelty import FALSE_REJECTS, typical_spread
from edgefsl.solvers.patches import MEAN_RESIDUAL, PEAK_PATCH, PEAK_RESIDUAL, Matches, References
from edgefsl.solvers.task import sigmoid

# An image's score
SHIFT_ALLOWANCE = 4.5  # an image this many variances from the good ones overall scores as their mean does
TAUGHT_MARGIN = 0.6  # deviations: likeness to the taught defects must add few false rejects
MIN_SPOT_DEVIATION = 0.1  # of the way from good spots to the taught defects
MAX_EXCESS = 10.0  # of a log score over the mean; keeps anomalies finite
# The threshold
DEGRADED_SHARE = 0.5  # of what degrading adds to the good examples' scores, which the threshold allows for
PRIOR_DEVIATION, PRIOR_WEIGHT = 0.2, 4  # of good images' log scores, and the examples that this is worth
PRIOR_VARIANCE = 0.4  # of `Matches.overall`, which a few examples understate
LONE_EXAMPLE_MARGIN = 1.2  # from the log score of a lone example's degraded copy to that of another part
# Other objects, by pooled features. Look-alike examples give thresholds so low that soft focus would fail.
MIN_THRESHOLD, MIN_FOREIGN_NOVELTY = 0.16, 0.5
CATEGORY_SPREAD = 0.65  # of the backbone's typical spread: examples this varied are a category, not one part
CATEGORY_DISCOUNT = 0.65  # deviations off the patches' evidence, so that the total false rejects hold
# The answer
SPOT_LEVEL = 0.5  # of the peak's heat: the edge of a defect's box
TYPICAL_LIKENESS = 0.5  # the cosine between two defects of one kind, where the examples don't show it
KNOWN_LIKENESS = 0.6  # as a share of that between a kind's examples: a defect with less is not of that kind
MAX_CONFIDENCE = 0.99

LOGISTIC_PER_NORMAL = 1.7  # a logistic curve of this slope follows the normal distribution's
DEFAULT_DEVIATIONS = NormalDist().inv_cdf(1 - FALSE_REJECTS)


class InspectionHead:
    """Passes or fails images by their patches, and names their defects.

    Args:
        pooled: The default head for the same examples. It knows the empty scene, and other objects.
        normal: The class of good parts. Every other but the idle one is a kind of defect.
        references: What was learnt from the good examples.
        defects: The matches of the defects' examples, in their order, if there are any.
        calibration: The scores of good images, which then set the threshold.
    """

    def __init__(
        self,
        pooled: PooledHead,
        normal: int,
        references: References,
        defects: Matches | None,
        calibration: np.ndarray | None = None,
    ) -> None:
        self._pooled, self._normal, self._calibration = pooled, normal, calibration
        self.references, self._defects, targets = references, defects, pooled.targets
        self._good_rows = np.flatnonzero(targets == normal)[references.rows]
        self._defect_rows = np.flatnonzero((targets != normal) & (targets != pooled.idle))
        self._kinds, kinds = np.unique(targets[self._defect_rows], return_inverse=True)
        self._score = AnomalyScore(references.good, references.degraded, defects)
        self._namer = DefectNamer(defects, kinds, references.bank.patches) if defects else None

    def needs_patches(self, queries: Features) -> np.ndarray:
        """Which queries (Q,) must have their patches matched: all but those of the empty scene."""
        if self._pooled.idle is None:
            return np.ones(len(queries), bool)
        probabilities, novelty = self._pooled.classify(queries)
        return (probabilities.argmax(axis=1) != self._pooled.idle) | (novelty > self._foreign_novelty)

    def predict(
        self, queries: Features, false_rejects: float = FALSE_REJECTS, reject: bool = False
    ) -> Scores:
        """See `Head`. Each query is predicted on its own. Only `reject` needs their pooled vectors."""
        if (matches := queries.patches) is None:  # the empty scene
            return self._pooled.predict(queries)
        threshold = self.threshold(false_rejects)
        scores = self._score(matches, *self._pooled_evidence(queries)) if reject else self._score(matches)
        anomaly = np.exp(scores, dtype=float) / threshold
        logits = LOGISTIC_PER_NORMAL * np.log(anomaly) / self._score.deviation
        failure = np.clip(sigmoid(logits), 1 - MAX_CONFIDENCE, MAX_CONFIDENCE)
        novelty = self._pooled.classify(queries)[1] if queries.pooled.size else None

        probabilities = np.zeros((len(queries), self._pooled.classes))
        probabilities[:, self._normal] = 1 - failure
        answers = np.where(anomaly <= 1, self._normal, UNKNOWN)
        distances = np.square(matches.overall[:, None] - self.references.good.overall).sum(axis=2)
        nearest = self._good_rows[distances.argmin(axis=1)]
        if self._namer:
            shares, is_taught, nearest_defect = self._namer(matches)
            probabilities[:, self._kinds] = failure[:, None] * shares
            named = anomaly > 1
            if reject:
                named &= is_taught & np.less_equal(np.asarray(novelty), self._foreign_novelty)
            answers = np.where(named, self._kinds[shares.argmax(axis=1)], answers)
            nearest = np.where(named, self._defect_rows[nearest_defect], nearest)
        confidence = np.where(answers == UNKNOWN, failure, probabilities[np.arange(len(answers)), answers])
        heatmaps = self._heatmaps(matches, anomaly, threshold)
        return Scores(probabilities, novelty, answers, confidence, nearest, anomaly, heatmaps)

    def threshold(self, false_rejects: float = FALSE_REJECTS) -> float:
        """The score that is an anomaly of 1."""
        if self._calibration is None:
            return math.exp(self._score.threshold(false_rejects))
        return math.exp(calibrated_threshold(np.log(self._calibration), false_rejects))

    def held_out_anomalies(self, false_rejects: float) -> dict[int, float]:
        """By the example's row: good ones against the bank without them, and defects with none taught."""
        good, threshold = self.references.good, self.threshold(false_rejects)
        matches = Matches.concatenate([good, self._defects]) if self._defects else good
        anomalies = np.exp(AnomalyScore(good, self.references.degraded)(matches)) / threshold
        return dict(zip([*self._good_rows, *self._defect_rows], anomalies.tolist(), strict=True))

    def _heatmaps(self, matches: Matches, anomaly: np.ndarray, threshold: float) -> np.ndarray:
        """On the scale of `anomaly`. That of an image which is wrong more overall than in a spot is even."""
        heatmaps = matches.heat * (anomaly / np.exp(matches.scores)).astype(np.float32)[:, None, None]
        even = self._score.overall(matches) > np.maximum(matches.scores, math.log(threshold))
        heatmaps[even] = anomaly[even, None, None]
        return heatmaps

    def _pooled_evidence(self, queries: Features) -> tuple[np.ndarray, float]:
        """The novelty (Q,) among the good examples as a multiple of its threshold, and the discount."""
        head, threshold, discount = self._good_head
        return head.classify(queries)[1] / threshold, discount

    @cached_property
    def _good_head(self) -> tuple[PooledHead, float, float]:
        good, spread = self._pooled.support[self._pooled.targets == self._normal], self._pooled.spread
        one_class = np.zeros(len(good), np.intp)
        head = PooledHead(good, one_class, spread, alone=True)
        is_category = len(good) > 1 and typical_spread(good.pooled, one_class) > CATEGORY_SPREAD * spread
        return head, max(head.threshold(), MIN_THRESHOLD), CATEGORY_DISCOUNT if is_category else 0.0

    @cached_property
    def _foreign_novelty(self) -> float:
        """The novelty above which an image is far from every class, so neither idle nor a taught defect."""
        return max(self._pooled.threshold(), MIN_FOREIGN_NOVELTY)


class AnomalyScore:
    """The log score of an image: the highest that any kind of evidence gives."""

    def __init__(self, good: Matches, degraded: Matches, defects: Matches | None = None) -> None:
        degrading = max(degraded.scores.mean() - good.scores.mean(), 0)
        margin = LONE_EXAMPLE_MARGIN if len(good) == 1 else DEGRADED_SHARE * degrading
        self.mean = float(good.scores.mean() + margin)
        self.deviation = _deviation(good.scores, degraded.scores)
        overall = np.concatenate([good.overall, degraded.overall])
        self._centre = overall.mean(axis=0)
        self._variance = overall.var(axis=0).sum() + PRIOR_VARIANCE / len(good) ** 2
        self._taught = TaughtScore(good, defects) if defects and len(good) > 2 else None

    def __call__(
        self, queries: Matches, novelty: np.ndarray | None = None, discount: float = 0
    ) -> np.ndarray:
        """Scores (N,). `novelty` counts too, and `discount` deviations are then taken off the rest."""
        excess = np.maximum(queries.scores, self.overall(queries)) - self.mean
        if self._taught:
            excess = np.maximum(excess, self.deviation * (self._taught(queries) - TAUGHT_MARGIN))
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


class DefectNamer:
    """Tells the taught defects apart, by the default head on their descriptors.

    The ways in which good patches differ tell where a defect lies, not what it is. So the descriptors are
    whitened by the covariance of `good_patches` (B, D).
    """

    def __init__(self, defects: Matches, targets: np.ndarray, good_patches: np.ndarray) -> None:
        self._mean_patch = good_patches.mean(axis=0, dtype=np.float32)
        self._whitening = _whitening(good_patches - self._mean_patch)
        self._head = PooledHead(self._features(defects), targets, 1 - TYPICAL_LIKENESS, alone=True)
        self._spots = defects.unit(PEAK_RESIDUAL)
        classmates = (targets[:, None] == targets) & ~np.eye(len(targets), dtype=bool)
        closest = np.where(classmates, self._spots @ self._spots.T, -1).max(axis=1)
        closest[~classmates.any(axis=1)] = TYPICAL_LIKENESS
        usual = np.bincount(targets, closest) / np.bincount(targets)
        self._min_likeness = KNOWN_LIKENESS * usual[targets]

    def __call__(self, queries: Matches) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each image: its kinds' probabilities, whether it is like any example, and the nearest one."""
        probabilities, _ = self._head.classify(self._features(queries))
        likeness = queries.unit(PEAK_RESIDUAL) @ self._spots.T
        return probabilities, (likeness >= self._min_likeness).any(axis=1), likeness.argmax(axis=1)

    def _features(self, matches: Matches) -> Features:
        centred = matches.descriptors.copy()
        centred[:, PEAK_PATCH] -= self._mean_patch
        whitened = Matches(matches.scores, centred @ self._whitening)
        return Features(whitened.unit(MEAN_RESIDUAL, PEAK_RESIDUAL, PEAK_PATCH))


class TaughtScore:
    """How far an image's worst spot lies from the good examples' toward the taught defects'.

    It is in standard deviations of the good examples' own, and is averaged with the patch score, likewise.
    """

    def __init__(self, good: Matches, defects: Matches) -> None:
        spots, toward = _spots(good), _spots(defects).mean(axis=0)
        self._direction = toward - spots.mean(axis=0)
        others = (spots.sum(axis=0) - spots) / (len(good) - 1)
        held_out = np.stack([(spots * (toward - others)).sum(axis=1), good.scores], axis=1)
        self._means = held_out.mean(axis=0)
        spot_deviation = max(
            held_out[:, 0].std(ddof=1), MIN_SPOT_DEVIATION * self._direction @ self._direction, 1e-6
        )
        self._weights = 1 / np.array([spot_deviation, _deviation(good.scores)])
        self._weights /= max((held_out @ self._weights).std(ddof=1), math.sqrt(2))

    def __call__(self, queries: Matches) -> np.ndarray:
        found = np.stack([_spots(queries) @ self._direction, queries.scores], axis=1)
        return (found - self._means) @ self._weights


def hot_spot(heat: np.ndarray) -> tuple[int, int, int, int]:
    """The (x, y, width, height) in cells of the hot area that is joined to the peak."""
    hot, spot = heat >= SPOT_LEVEL * heat.max(), np.zeros(heat.shape, bool)
    grown = np.arange(heat.size).reshape(heat.shape) == heat.argmax()
    while (grown != spot).any():
        spot, padded = grown, np.pad(grown, 1)
        across = padded[:, :-2] | padded[:, 1:-1] | padded[:, 2:]
        grown = hot & (across[:-2] | across[1:-1] | across[2:])
    rows, columns = (indices.tolist() for indices in np.nonzero(spot))
    return min(columns), min(rows), max(columns) + 1 - min(columns), max(rows) + 1 - min(rows)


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


def _whitening(centred: np.ndarray) -> np.ndarray:
    """The matrix (D, D) that whitens these rows, with their covariance shrunk halfway to a sphere."""
    scatter = centred.T @ centred
    scatter[np.diag_indices_from(scatter)] += scatter.diagonal().mean() + 1e-12
    return np.linalg.cholesky(np.linalg.inv(scatter))


def _spots(matches: Matches) -> np.ndarray:
    return matches.unit(PEAK_RESIDUAL, PEAK_PATCH)

"""The inspection head: pass or fail first, then the defect's name. docs/inspection.md gives the equations."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgefsl._util.choices import DEFAULT_FALSE_REJECTS
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import fit_head
from edgefsl.solvers.screening import Screening

# An image's score
TOP_PATCHES = 5
BACKGROUND_SHARE = 0.7  # of the median distance, which noise and compression raise everywhere alike
SHIFT_ALLOWANCE = 4.5  # an image this many variances from the good ones overall scores as their mean does
TAUGHT_MARGIN = 0.6  # deviations: likeness to the taught defects must add few false rejects
MIN_SPOT_DEVIATION = 0.1  # of the way from good spots to the taught defects
# The threshold
DEGRADED_SHARE = 0.5  # of what degrading adds to the good examples' scores, which the threshold allows for
PRIOR_DEVIATION, PRIOR_WEIGHT = 0.2, 4  # of good images' log scores, and the examples that this is worth
PRIOR_VARIANCE = 0.4  # of `Matches.overall`, which a few examples understate
LONE_EXAMPLE_MARGIN = 1.2  # from the log score of a lone example's degraded copy to that of another part
# The answer
SPOT_LEVEL = 0.5  # of the peak's heat: the edge of a defect's box
TYPICAL_LIKENESS = 0.5  # the cosine between two defects of one kind, where the examples don't show it
KNOWN_LIKENESS = 0.6  # as a share of that between a kind's examples: a defect with less is not of that kind
MAX_CONFIDENCE = 0.99

MIN_HEAT, MAX_EXCESS = 1e-4, 10.0  # keep log scores, and their excess over the mean, finite
LOGISTIC_PER_NORMAL = 1.7  # a logistic curve of this slope follows the normal distribution's
DEFAULT_DEVIATIONS = NormalDist().inv_cdf(1 - DEFAULT_FALSE_REJECTS)

# The rows of an image's descriptor. The last two are the mean and deviation of its patches' features.
DESCRIPTOR_ROWS = 5
MEAN_RESIDUAL, PEAK_RESIDUAL, PEAK_PATCH, MEAN, SPREAD = range(DESCRIPTOR_ROWS)


def heat_map(distances: np.ndarray) -> np.ndarray:
    """An image's patch distances (h, w), less its background level."""
    return np.maximum(distances - np.float32(BACKGROUND_SHARE) * np.median(distances), MIN_HEAT)


def patch_score(distances: np.ndarray) -> float:
    """The logarithm of the mean heat of an image's worst patches."""
    return math.log(np.sort(heat_map(distances), axis=None)[-TOP_PATCHES:].mean())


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


class Naming(NamedTuple):
    """Which taught defect an image shows, given that it has a defect."""

    probabilities: np.ndarray  # (K,)
    is_unknown: bool  # it is like none of them
    nearest: int  # the place of the most similar example among the defects'


@dataclass(frozen=True, eq=False)
class Matches:
    """What the search of a bank finds in N images."""

    scores: np.ndarray  # (N,) `patch_score`
    descriptors: np.ndarray  # (N, DESCRIPTOR_ROWS, D)

    def __len__(self) -> int:
        return len(self.scores)

    def unit(self, *rows: int) -> np.ndarray:
        """Some rows of each descriptor, with equal weight, as one vector of unit length."""
        parts = self.descriptors[:, rows]
        parts = parts / np.maximum(np.linalg.norm(parts, axis=2, keepdims=True), 1e-12)
        return parts.reshape(len(self), len(rows) * parts.shape[2]) / np.float32(math.sqrt(len(rows)))

    @property
    def overall(self) -> np.ndarray:
        """What each image is like as a whole, (N, 2D)."""
        return np.hstack([self.descriptors[:, MEAN], self.descriptors[:, SPREAD]])


class InspectionHead:
    """Scores images by how unlike the good examples they are, and names their defects.

    Args:
        good: Good examples, each searched for without its own patches. Of a lone one, a degraded copy.
        degraded: A degraded copy of each, searched for in the same way.
        defects: The examples of defects, if any.
        targets: Their kinds, which cover 0 to K - 1.
    """

    def __init__(
        self, good: Matches, degraded: Matches, defects: Matches | None = None, targets: ArrayLike = ()
    ) -> None:
        degrading = max(degraded.scores.mean() - good.scores.mean(), 0)
        margin = LONE_EXAMPLE_MARGIN if len(good) == 1 else DEGRADED_SHARE * degrading
        self.mean, self.deviation = float(good.scores.mean() + margin), _deviation(good.scores)
        self._good = good.overall
        overall = np.concatenate([good.overall, degraded.overall])
        self._centre = overall.mean(axis=0)
        self._variance = overall.var(axis=0).sum() + PRIOR_VARIANCE / len(good) ** 2
        self._taught = TaughtScore(good, defects) if defects and len(good) > 2 else None
        self._namer = Namer(defects, np.asarray(targets)) if defects else None

    def scores(self, queries: Matches, screening: Screening = Screening()) -> np.ndarray:  # noqa: B008
        """The log score (N,) of each image: the highest that any kind of evidence gives."""
        excess = np.maximum(queries.scores, self.overall_scores(queries)) - self.mean
        if self._taught:
            excess = np.maximum(excess, self.deviation * (self._taught(queries) - TAUGHT_MARGIN))
        if screening.unlikeness is not None:
            pooled = self.deviation * DEFAULT_DEVIATIONS * screening.unlikeness
            excess = np.maximum(excess - self.deviation * screening.discount, pooled)
        return self.mean + np.minimum(excess, MAX_EXCESS)

    def overall_scores(self, queries: Matches) -> np.ndarray:
        """The log score (N,) that each image earns as a whole, as a missing part or a covered lens does."""
        variances = np.square(queries.overall - self._centre).sum(axis=1) / self._variance
        return self.mean + np.log(variances / SHIFT_ALLOWANCE + 1e-12)

    def threshold(self, false_rejects: float) -> float:
        """The log score that about `false_rejects` of good images exceed."""
        return self.mean + self.deviation * NormalDist().inv_cdf(1 - false_rejects)

    def failure_chance(self, anomaly: float) -> float:
        """From a score as a multiple of the threshold, to a chance that is one half at the threshold."""
        chance = (1 + math.tanh(LOGISTIC_PER_NORMAL * math.log(anomaly) / self.deviation / 2)) / 2
        return min(max(chance, 1 - MAX_CONFIDENCE), MAX_CONFIDENCE)

    def nearest_good(self, queries: Matches) -> np.ndarray:
        """The place (N,) of the good example that each image is most like as a whole."""
        return np.square(queries.overall[:, None] - self._good).sum(axis=2).argmin(axis=1)

    def name(self, queries: Matches) -> list[Naming]:
        """The kind of each image's defect, if it has one."""
        return self._namer(queries) if self._namer else [Naming(np.empty(0), True, -1)] * len(queries)


class Namer:
    """Tells the taught defects apart, by the default head on their descriptors."""

    def __init__(self, defects: Matches, targets: np.ndarray) -> None:
        self._head = fit_head(self._features(defects), targets, 1 - TYPICAL_LIKENESS, alone=True)
        self._spots = defects.unit(PEAK_RESIDUAL)
        classmates = (targets[:, None] == targets) & ~np.eye(len(targets), dtype=bool)
        closest = np.where(classmates, self._spots @ self._spots.T, -1).max(axis=1)
        closest[~classmates.any(axis=1)] = TYPICAL_LIKENESS
        usual = np.bincount(targets, closest) / np.bincount(targets)
        self._min_likeness = KNOWN_LIKENESS * usual[targets]

    def __call__(self, queries: Matches) -> list[Naming]:
        probabilities = self._head.predict(self._features(queries)).probabilities
        likeness = queries.unit(PEAK_RESIDUAL) @ self._spots.T
        is_unknown = (likeness < self._min_likeness).all(axis=1)
        return list(map(Naming, probabilities, is_unknown.tolist(), likeness.argmax(axis=1).tolist()))

    @staticmethod
    def _features(matches: Matches) -> Features:
        return Features(matches.unit(MEAN_RESIDUAL, PEAK_RESIDUAL, PEAK_PATCH))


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


def _deviation(scores: np.ndarray) -> float:
    """A new score's deviation from the mean of these. The fewer they are, the nearer it is to the usual."""
    degrees = len(scores) - 1
    seen = max(float(scores.std(ddof=1)), PRIOR_DEVIATION / 4) if degrees else PRIOR_DEVIATION
    shrunk = seen * (PRIOR_DEVIATION / seen) ** (PRIOR_WEIGHT / (degrees + PRIOR_WEIGHT))
    return shrunk * math.sqrt(1 + 1 / len(scores))


def _spots(matches: Matches) -> np.ndarray:
    return matches.unit(PEAK_RESIDUAL, PEAK_PATCH)

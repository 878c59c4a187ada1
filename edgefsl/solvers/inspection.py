"""The inspection head: pass or fail first, then the defect's name. docs/inspection.md gives the equations."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import fit_head

TOP_PATCHES = 5
BACKGROUND_SHARE = 0.7  # of the median distance, which noise and compression raise everywhere alike
MIN_HEAT = 1e-4
SPOT_LEVEL = 0.5  # of the peak's heat: the edge of a defect's box
MAX_CONFIDENCE = 0.99
PRIOR_DEVIATION, PRIOR_WEIGHT = 0.2, 4  # of good images' log scores, and the examples that this is worth
DEGRADED_SHARE = 0.4  # of what degrading adds to the good examples' scores, which the threshold allows for
LONE_EXAMPLE_MARGIN = 1.2  # from the log score of a lone example's degraded copy to that of another part
PRIOR_VARIANCE = 0.4  # of `overall`, which a few examples understate
SHIFT_ALLOWANCE = 4.5  # times the good examples' variance: a mean feature that far off scores as they do
TAUGHT_MARGIN = 0.9  # deviations: likeness to the taught defects must add few false rejects
POOLED_DEVIATIONS = 1.645
MAX_EXCESS = 10.0  # of a log score over the good examples' mean
DEFECT_SPREAD = 0.5  # the typical 1 - cosine between the descriptors of two defects of one kind
LOGISTIC_PER_NORMAL = 1.7  # a logistic curve of this slope follows the normal distribution's

# The rows of an image's descriptor. The last two are the mean and deviation of its patches' features.
DESCRIPTOR_ROWS = 5
MEAN_RESIDUAL, PEAK_RESIDUAL, PEAK_PATCH, MEAN, SPREAD = range(DESCRIPTOR_ROWS)


def heat_maps(distances: np.ndarray) -> np.ndarray:
    """An image's patch distances (h, w), less its background level."""
    return np.maximum(distances - np.float32(BACKGROUND_SHARE) * np.median(distances), MIN_HEAT)


def patch_scores(distances: np.ndarray) -> float:
    """The logarithm of the mean heat of an image's worst patches."""
    return math.log(np.sort(heat_maps(distances), axis=None)[-TOP_PATCHES:].mean())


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

    scores: np.ndarray  # (N,) `patch_scores`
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

    def __init__(self, good: Matches, degraded: Matches, defects: Matches, targets: np.ndarray) -> None:
        self.mean = float(
            good.scores.mean() + DEGRADED_SHARE * max(degraded.scores.mean() - good.scores.mean(), 0)
        )
        self.mean += LONE_EXAMPLE_MARGIN if len(good) == 1 else 0
        self.deviation = _deviation(good.scores)
        self._good = good.overall
        overall = np.concatenate([good.overall, degraded.overall])
        self._centre, self._variance = (
            overall.mean(axis=0),
            overall.var(axis=0).sum() + PRIOR_VARIANCE / len(good) ** 2,
        )
        self._taught = TaughtScore(good, defects) if len(defects) and len(good) > 2 else None
        self._defects = _naming_features(defects)
        self._namer = fit_head(self._defects, targets, DEFECT_SPREAD, alone=True) if len(defects) else None

    def scores(self, queries: Matches, unlikeness: np.ndarray | float = 0.0) -> np.ndarray:
        """The log score (N,) of each image: the highest that any kind of evidence gives.

        Args:
            queries: The images.
            unlikeness: The novelty of their pooled features, as a multiple of its threshold.
        """
        shifts = (
            np.square(queries.overall - self._centre).sum(axis=1) / (SHIFT_ALLOWANCE * self._variance) + 1e-12
        )
        evidence = [queries.scores, self.mean + np.log(shifts)]
        if self._taught:
            evidence.append(self.mean + self.deviation * (self._taught(queries) - TAUGHT_MARGIN))
        if np.any(unlikeness):
            evidence.append(
                np.broadcast_to(self.mean + self.deviation * POOLED_DEVIATIONS * unlikeness, len(queries))
            )
        return np.minimum(np.max(evidence, axis=0), self.mean + MAX_EXCESS)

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
        if self._namer is None:
            return [Naming(np.empty(0), True, -1)] * len(queries)
        features = _naming_features(queries)
        probabilities, novelty = self._namer.predict(features)
        nearest = (features.pooled @ self._defects.pooled.T).argmax(axis=1)
        return list(
            map(Naming, probabilities, (novelty > self._namer.threshold()).tolist(), nearest.tolist())
        )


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
        self._weights = 1 / np.maximum(held_out.std(axis=0, ddof=1), 1e-3)
        self._weights /= max((held_out @ self._weights).std(ddof=1), 1)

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


def _naming_features(matches: Matches) -> Features:
    return Features(matches.unit(MEAN_RESIDUAL, PEAK_RESIDUAL, PEAK_PATCH))

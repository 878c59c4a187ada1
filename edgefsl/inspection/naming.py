"""Naming a defect after the taught ones."""

from dataclasses import replace

import numpy as np

from edgefsl.inspection.matches import MEAN_RESIDUAL, PEAK_PATCH, PEAK_RESIDUAL, Matches
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import PooledHead

TYPICAL_LIKENESS = 0.5  # the cosine between two defects of one kind, where the examples don't show it
KNOWN_LIKENESS = 0.7  # as a share of that between a kind's examples: a defect with less is not of that kind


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
        whitened = replace(matches, descriptors=centred @ self._whitening)
        return Features(whitened.unit(MEAN_RESIDUAL, PEAK_RESIDUAL, PEAK_PATCH))


def _whitening(centred: np.ndarray) -> np.ndarray:
    """The matrix (D, D) that whitens these rows, with their covariance shrunk halfway to a sphere."""
    scatter = centred.T @ centred
    scatter[np.diag_indices_from(scatter)] += scatter.diagonal().mean() + 1e-12
    return np.linalg.cholesky(np.linalg.inv(scatter))

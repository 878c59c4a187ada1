"""Accuracy, recall and calibration, over many episodes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgefsl.evaluation.episodes import Episodes

CALIBRATION_BINS = 15
DOUBTFUL_SHARE = 0.2  # the least confident answers, which `confident_accuracy` leaves out


class Estimate(NamedTuple):
    mean: float
    interval: float  # half the width of the 95% interval

    @classmethod
    def of(cls, values: np.ndarray) -> "Estimate":
        """From one value an episode."""
        return cls(float(values.mean()), float(1.96 * values.std(ddof=1) / math.sqrt(len(values))))

    def as_percent(self) -> str:
        return f"{100 * self.mean:.2f} ± {100 * self.interval:.2f}"


@dataclass(frozen=True)
class AccuracyScores:
    """Shares, from 0 to 1."""

    accuracy: Estimate
    recall: Estimate  # the mean over the classes that have queries in an episode
    calibration_error: float
    confident_accuracy: float
    confusion: np.ndarray  # (C, C) counts: the true class by the answer


class Tally:
    """One solver's answers, gathered batch by batch."""

    def __init__(self, classes: int) -> None:
        self._right: list[np.ndarray] = []
        self._confidence: list[np.ndarray] = []
        self._recall: list[np.ndarray] = []
        self._confusion = np.zeros((classes, classes), np.int64)

    def add(self, episodes: Episodes, probabilities: np.ndarray) -> None:
        answers = probabilities.argmax(axis=1)
        right = answers == episodes.truth
        self._right.append(right)
        self._confidence.append(probabilities.max(axis=1))
        self._recall.append((right * recall_weights(episodes.truth)).sum(axis=1))
        truth = np.take_along_axis(episodes.classes, episodes.truth, 1)
        answered = np.take_along_axis(episodes.classes, answers, 1)
        np.add.at(self._confusion.ravel(), (truth * len(self._confusion) + answered).ravel(), 1)

    def scores(self) -> AccuracyScores:
        right, confidence = np.concatenate(self._right), np.concatenate(self._confidence).ravel()
        doubtful = int(DOUBTFUL_SHARE * right.size)
        return AccuracyScores(
            Estimate.of(right.mean(axis=1)),
            Estimate.of(np.concatenate(self._recall)),
            calibration_error(confidence, right.ravel()),
            float(right.ravel()[confidence.argpartition(doubtful)[doubtful:]].mean()),
            self._confusion,
        )


def recall_weights(truth: np.ndarray) -> np.ndarray:
    """Weights (B, Q) that give each class present in an episode an equal part of 1."""
    cells = truth + (truth.max() + 1) * np.arange(len(truth))[:, None]
    weights = 1 / np.bincount(cells.ravel())[cells]
    return weights / weights.sum(axis=1, keepdims=True)


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, in equal bins."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))

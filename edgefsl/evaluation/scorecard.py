"""How a classifier's predictions compare with the labels of a folder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl.classifier import Classifier
from edgefsl.errors import InputError
from edgefsl.images.datasets import Classes
from edgefsl.prediction import Prediction
from edgefsl.reporting.plots import figure
from edgefsl.support.example import class_for, without_examples

log = logging.getLogger(__name__)

UNKNOWN = "(unknown)"


@dataclass(frozen=True, eq=False)
class Scorecard:
    """A positive image should be rejected: it is a defect, or with no inspection of no known class."""

    truths: list[str]  # the confusion matrix's rows
    answers: list[str]  # and its columns
    confusion: np.ndarray
    right: np.ndarray  # (N,) it has its own label, or is unknown if its class was not taught
    positive: np.ndarray  # (N,)
    rejected: np.ndarray  # (N,)
    scores: np.ndarray  # (N,) the anomaly, or else the novelty

    @classmethod
    def of(
        cls,
        labels: Sequence[str],
        predictions: Sequence[Prediction],
        classes: Sequence[str],
        normal: str | None = None,
        idle: str | None = None,
    ) -> "Scorecard":
        """From each image's true label and prediction, and the classifier's classes."""
        truths, answers = sorted(set(labels)), [*classes, UNKNOWN]
        confusion = np.zeros((len(truths), len(answers)), np.int64)
        pairs = list(zip(labels, predictions, strict=True))
        for label, one in pairs:
            confusion[truths.index(label), classes.index(one.label) if one.label else -1] += 1
        accepted = {normal, idle} - {None} if normal else set(classes)
        return cls(
            truths,
            answers,
            confusion,
            right=np.array([one.label == (label if label in classes else None) for label, one in pairs]),
            positive=np.array([label not in accepted for label in labels]),
            rejected=np.array([one.label not in accepted for one in predictions]),
            scores=np.array([(one.anomaly if normal else one.novelty) or 0.0 for one in predictions]),
        )

    def record(self) -> dict[str, Any]:
        """The figures, as shares from 0 to 1. One that the images cannot give is None."""
        shares = {
            "accuracy": _mean(self.right),
            "missed": _mean(~self.rejected[self.positive]),
            "falsely_rejected": _mean(self.rejected[~self.positive]),
            "auroc": auroc(self.scores[~self.positive], self.scores[self.positive]),
        }
        counts = {"images": len(self.right), "to_reject": int(self.positive.sum())}
        return counts | {name: share and round(share, 5) for name, share in shares.items()}

    def plot_trade_off(self, path: StrPath) -> None:
        """The share missed against the share falsely rejected, at every threshold."""
        negatives, positives = (np.sort(self.scores[self.positive == side]) for side in (False, True))
        if not (len(negatives) and len(positives)):
            raise InputError("there is no trade-off to plot: it needs images to accept and images to reject")
        thresholds = np.concatenate([[-np.inf], np.sort(self.scores)])
        rejected = 1 - np.searchsorted(negatives, thresholds, "right") / len(negatives)
        missed = np.searchsorted(positives, thresholds, "right") / len(positives)
        figures = self.record()
        with figure(path, figsize=(6, 5)) as drawing:
            axes = drawing.subplots()
            axes.plot(100 * rejected, 100 * missed, label="every threshold")
            axes.plot(
                100 * figures["falsely_rejected"], 100 * figures["missed"], "o", label="this classifier's"
            )
            axes.set(
                xlabel="falsely rejected, %", ylabel="missed, %", title=f"AUROC {100 * figures['auroc']:.1f}"
            )
            axes.grid(alpha=0.3)
            axes.legend(frameon=False)


def score_classifier(classifier: Classifier, classes: Classes) -> tuple[Scorecard, list[Prediction]]:
    """Predict each labelled image that is not an example, on its own. The unreadable ones come second."""
    labels = {
        path: class_for(label, classifier.classes) for label, paths in classes.items() for path in paths
    }
    paths = without_examples(list(labels), classifier.examples)
    if len(paths) < len(labels):
        log.info("Left out %d images that are among the examples", len(labels) - len(paths))
    predictions = classifier.predict(paths, alone=True, keep_going=True)
    read = {path: one for path, one in zip(paths, predictions, strict=True) if not one.error}
    if not read:
        raise InputError("there is nothing to score: every image is an example, or cannot be read")
    truths = [labels[path] for path in read]
    card = Scorecard.of(
        truths, list(read.values()), classifier.classes, classifier.normal, classifier.support.idle
    )
    return card, [one for one in predictions if one.error]


def auroc(negatives: np.ndarray, positives: np.ndarray) -> float | None:
    """The chance that a positive scores above a negative, with ties counted as half."""
    if not (len(negatives) and len(positives)):
        return None
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None

"""How a classifier's predictions compare with the labels of a folder."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl._util.labels import class_for
from edgefsl.classifier import Classifier
from edgefsl.errors import InputError
from edgefsl.images.datasets import Classes
from edgefsl.prediction import Prediction
from edgefsl.reporting.plots import figure
from edgefsl.support.example import without_examples

log = logging.getLogger(__name__)

UNKNOWN = "(unknown)"


class Scorecard:
    """One classifier's answers beside the truth.

    A positive is an image that should be rejected: a defect, or with no inspection one of no known class.
    A part is rejected unless its verdict is `pass`, so a `fault` counts against a good one.

    Args:
        classifier: The one that was asked.
        labelled: Each image's true label and prediction.
    """

    def __init__(self, classifier: Classifier, labelled: Sequence[tuple[str, Prediction]]) -> None:
        classes, normal, idle = classifier.classes, classifier.normal, classifier.support.idle
        self.truths, self.answers = sorted({label for label, _ in labelled}), [*classes, UNKNOWN]
        self.confusion = np.zeros((len(self.truths), len(self.answers)), np.int64)
        for label, one in labelled:
            self.confusion[self.truths.index(label), classes.index(one.label) if one.label else -1] += 1
        accepted = {normal, idle} - {None} if normal else set(classes)
        # For a class that was not taught, the right answer is no label.
        self.right = np.array([one.label == (label if label in classes else None) for label, one in labelled])
        self.positive = np.array([label not in accepted for label, _ in labelled])
        self.faults = sum(one.verdict == "fault" for _, one in labelled) if normal else None
        if normal:
            outcomes = [_inspected(one, is_empty=label == idle == one.label) for label, one in labelled]
        else:
            outcomes = [(one.label is None, one.novelty or 0.0) for _, one in labelled]
        self.rejected, self.scores = map(np.array, zip(*outcomes, strict=True))

    def record(self) -> dict[str, Any]:
        """The figures, as shares from 0 to 1. One that the images cannot give is None."""
        shares = {
            "accuracy": _mean(self.right),
            "missed": _mean(~self.rejected[self.positive]),
            "falsely_rejected": _mean(self.rejected[~self.positive]),
            "auroc": auroc(self.scores[~self.positive], self.scores[self.positive]),
        }
        counts = {"images": len(self.right), "to_reject": int(self.positive.sum())}
        rounded = {name: share and round(share, 5) for name, share in shares.items()}
        return counts | rounded | {"faults": self.faults}

    def plot_trade_off(self, path: StrPath) -> None:
        """Save a plot of the share missed against the share falsely rejected, at every threshold."""
        negatives, positives = (np.sort(self.scores[self.positive == side]) for side in (False, True))
        if not (len(negatives) and len(positives)):
            raise InputError("there is no trade-off to plot: it needs images to accept and images to reject")
        thresholds = np.concatenate([[-np.inf], np.sort(self.scores)])
        rejected = 1 - np.searchsorted(negatives, thresholds, "right") / len(negatives)
        missed = np.searchsorted(positives, thresholds, "right") / len(positives)
        percent = {name: 100 * share for name, share in self.record().items() if share is not None}
        with figure(path, figsize=(6, 5)) as drawing:
            axes = drawing.subplots()
            axes.plot(100 * rejected, 100 * missed, label="every threshold")
            axes.plot(percent["falsely_rejected"], percent["missed"], "o", label="this classifier's")
            axes.set(xlabel="falsely rejected, %", ylabel="missed, %", title=f"AUROC {percent['auroc']:.1f}")
            axes.grid(alpha=0.3)
            axes.legend(frameon=False)


def score_classifier(classifier: Classifier, classes: Classes) -> tuple[Scorecard, list[Prediction]]:
    """Score the labelled images that are not examples, each on its own. Also return those that failed."""
    labels = {
        path: class_for(label, classifier.classes) for label, paths in classes.items() for path in paths
    }
    paths = without_examples(list(labels), classifier.examples)
    if len(paths) < len(labels):
        log.info("Left out %d images that are among the examples", len(labels) - len(paths))
    predictions = classifier.predict(paths, alone=True, keep_going=True)
    labelled = [(labels[path], one) for path, one in zip(paths, predictions, strict=True) if not one.error]
    if not labelled:
        raise InputError("there is nothing to score: every image is an example, or cannot be read")
    return Scorecard(classifier, labelled), [one for one in predictions if one.error]


def auroc(negatives: np.ndarray, positives: np.ndarray) -> float | None:
    """The chance that a positive scores above a negative, with ties counted as half."""
    if not (len(negatives) and len(positives)):
        return None
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(below.mean() / (2 * len(negatives)))


def _inspected(prediction: Prediction, is_empty: bool) -> tuple[bool, float]:
    """Whether an image was rejected, and its score. An empty scene that is known for one is no reject."""
    if is_empty:
        return False, 0.0
    return prediction.verdict != "pass", math.inf if prediction.anomaly is None else prediction.anomaly


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None

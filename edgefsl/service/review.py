"""How well the served classifier does: on examples that are held out in turn, and on the recent events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from edgefsl.classifier import Classifier
from edgefsl.service.history import KeptEvent
from edgefsl.support.audit import doubts, held_out
from edgefsl.support.support_set import SupportSet

ENOUGH_EXAMPLES = 5
GOOD_ACCURACY = 0.8
# The slider's stops, as rates of false rejects.
RATES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5)


@dataclass(frozen=True)
class HeldOutAnswer:
    label: str
    right: bool  # when inspecting, about pass or fail
    confidence: float | None = None  # None when inspecting
    score: float | None = None  # when inspecting; it fails above a threshold


@dataclass(frozen=True)
class ClassReview:
    label: str
    examples: int
    events: int
    accuracy: float | None
    needs_examples: bool


@dataclass(frozen=True)
class Review:
    """The page's sliders show their effect by counting the confidences and scores beyond their values."""

    accuracy: float | None  # the mean over the classes that have one
    classes: list[ClassReview]
    doubts: list[str]
    held_out: list[HeldOutAnswer]
    event_confidences: list[float]
    event_scores: list[float]
    thresholds: list[tuple[float, float]]  # (rate, threshold); empty unless it rejects or inspects
    normal: str | None


def review(classifier: Classifier, events: Sequence[KeptEvent]) -> Review:
    """The figures of the page's Review view."""
    support, normal, threshold = classifier.support, classifier.normal, cache(classifier.threshold)
    has_threshold = normal in support.classes if normal else support.settings.reject and support.classes
    rates = sorted({*RATES, classifier.false_rejects}) if has_threshold else []
    if normal:
        answers = _inspected_answers(classifier)
        inspected = [event for event in events if event.record["anomaly"] and has_threshold]
        event_scores = [event.record["anomaly"] * threshold(event.false_rejects) for event in inspected]
    else:
        answers = _held_out_answers(support)
        event_scores = [event.record["novelty"] or 0 for event in events]
    classes = _class_reviews(support, answers, events)
    accuracies = [one.accuracy for one in classes if one.accuracy is not None]
    return Review(
        accuracy=float(np.mean(accuracies)) if accuracies else None,
        classes=classes,
        doubts=[] if normal else doubts(support),  # to pooled features, good and bad parts do look alike
        held_out=answers,
        event_confidences=[event.record["confidence"] for event in events],
        event_scores=event_scores,
        thresholds=[(rate, threshold(rate)) for rate in rates],
        normal=normal,
    )


def _held_out_answers(support: SupportSet) -> list[HeldOutAnswer]:
    if len(support.classes) < 2:
        return []
    rows = held_out(support.features, support.targets, support.model.spread)
    return [
        HeldOutAnswer(support.classes[target], bool(row.argmax() == target), float(row.max()))
        for row, target in zip(rows, support.targets, strict=True)
        if not np.isnan(row).any()
    ]


def _inspected_answers(classifier: Classifier) -> list[HeldOutAnswer]:
    anomalies, normal = classifier.held_out_anomalies(), classifier.normal
    threshold = classifier.threshold() if anomalies else 1
    return [
        HeldOutAnswer(example.label, (anomaly <= 1) == (example.label == normal), score=anomaly * threshold)
        for example in classifier.support.examples
        if (anomaly := anomalies.get(example.id)) is not None
    ]


def _class_reviews(
    support: SupportSet, answers: list[HeldOutAnswer], events: Sequence[KeptEvent]
) -> list[ClassReview]:
    examples = Counter(example.label for example in support.examples)
    seen = Counter(event.record["label"] for event in events)
    asked = Counter(answer.label for answer in answers)
    right = Counter(answer.label for answer in answers if answer.right)
    reviews = []
    for label in support.classes:
        accuracy = right[label] / asked[label] if asked[label] else None
        is_weak = examples[label] < ENOUGH_EXAMPLES or (accuracy is not None and accuracy < GOOD_ACCURACY)
        reviews.append(ClassReview(label, examples[label], seen[label], accuracy, is_weak))
    return reviews

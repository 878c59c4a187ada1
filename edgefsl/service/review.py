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
    confidence: float | None  # None when inspecting, where `right` is about pass or fail
    right: bool


@dataclass(frozen=True)
class ClassReview:
    label: str
    examples: int
    events: int
    accuracy: float | None
    needs_examples: bool


@dataclass(frozen=True)
class Share:
    count: int
    total: int


@dataclass(frozen=True)
class RateEffect:
    """What one rate of false rejects would reject."""

    rate: float
    good: Share  # of the held-out examples, when inspecting
    defects: Share
    events: Share


@dataclass(frozen=True)
class Review:
    accuracy: float | None  # the mean over the classes that have one
    classes: list[ClassReview]
    doubts: list[str]
    held_out: list[HeldOutAnswer]
    event_confidences: list[float]
    rates: list[RateEffect]  # empty unless the classifier rejects or inspects


def review(classifier: Classifier, events: Sequence[KeptEvent]) -> Review:
    """The figures of the page's Review view."""
    support, normal = classifier.support, classifier.normal
    anomalies = classifier.held_out_anomalies() if normal in support.classes else {}
    answers = _inspected_answers(support, normal, anomalies) if normal else _held_out_answers(support)
    classes = _class_reviews(support, answers, events)
    accuracies = [one.accuracy for one in classes if one.accuracy is not None]
    return Review(
        accuracy=float(np.mean(accuracies)) if accuracies else None,
        classes=classes,
        doubts=[] if normal else doubts(support),  # to pooled features, good and bad parts do look alike
        held_out=answers,
        event_confidences=[event.record["confidence"] for event in events],
        rates=_rate_effects(classifier, anomalies, events),
    )


def _held_out_answers(support: SupportSet) -> list[HeldOutAnswer]:
    if len(support.classes) < 2:
        return []
    rows = held_out(support.features, support.targets, support.model.spread)
    return [
        HeldOutAnswer(support.classes[target], float(row.max()), bool(row.argmax() == target))
        for row, target in zip(rows, support.targets, strict=True)
        if not np.isnan(row).any()
    ]


def _inspected_answers(support: SupportSet, normal: str, anomalies: dict[str, float]) -> list[HeldOutAnswer]:
    return [
        HeldOutAnswer(example.label, None, (anomalies[example.id] <= 1) == (example.label == normal))
        for example in support.examples
        if example.id in anomalies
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


def _rate_effects(
    classifier: Classifier, anomalies: dict[str, float], events: Sequence[KeptEvent]
) -> list[RateEffect]:
    support, normal = classifier.support, classifier.normal
    if not (normal in support.classes if normal else support.settings.reject and support.classes):
        return []
    threshold = cache(classifier.threshold)
    if normal:
        inspected = [(event.record["anomaly"], event.false_rejects) for event in events]
        event_scores = [anomaly * threshold(rate) for anomaly, rate in inspected if anomaly]
    else:
        event_scores = [event.record["novelty"] or 0 for event in events]
    good: list[float] = []
    defects: list[float] = []
    for example in support.examples:
        if example.id in anomalies:
            (good if example.label == normal else defects).append(anomalies[example.id] * threshold())

    def above(scores: list[float], rate: float) -> Share:
        return Share(sum(score > threshold(rate) for score in scores), len(scores))

    rates = sorted({*RATES, classifier.false_rejects})
    return [
        RateEffect(rate, above(good, rate), above(defects, rate), above(event_scores, rate)) for rate in rates
    ]

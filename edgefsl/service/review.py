"""How well the served classifier does: on examples that are held out in turn, and on the log's results."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from edgefsl.inference.fitted import Fitted
from edgefsl.service.rechecks import Rechecks
from edgefsl.station.log import Log, Query
from edgefsl.station.serving import Served
from edgefsl.support.audit import doubts, held_out
from edgefsl.support.support_set import SupportSet

ENOUGH_EXAMPLES = 5
GOOD_ACCURACY = 0.8
RECENT_PARTS = 50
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
    events: int  # in the log: those of the classes, and the next three
    unknown: int
    unjudged: int
    removed: int  # of classes that are gone
    for_review: int
    doubts: list[str]
    held_out: list[HeldOutAnswer]
    event_confidences: list[float]  # of the recent parts, as they are judged now
    event_scores: list[float]
    unchecked: int  # recent parts that a later request will have judged again
    thresholds: list[tuple[float, float]]  # (rate, threshold); empty unless it rejects or inspects
    normal: str | None


def review(served: Served, log: Log, rechecks: Rechecks) -> Review:
    """The figures of the page's Review view."""
    fitted, support = served.fitted, served.fitted.support
    query = Query(recipe=[served.recipe] if served.recipe else [])
    has_threshold = not fitted.obstacle and (fitted.inspects or support.settings.reject)
    rates = sorted({*RATES, support.settings.false_rejects}) if has_threshold else []
    recent = [] if fitted.obstacle else [one for one in log.find(query, limit=RECENT_PARTS) if one.has_image]
    rechecked, unchecked = rechecks.of(recent, fitted, log)

    counts = log.counts(query)
    events: Counter[str | None] = Counter()
    for row in counts:
        events[row.current_class] += row.count
    unknown = sum(row.count for row in counts if row.current_class is None and row.status == "unknown")

    answers = _inspected_answers(fitted) if fitted.inspects else _held_out_answers(support)
    classes = _class_reviews(support, answers, events)
    accuracies = [one.accuracy for one in classes if one.accuracy is not None]
    return Review(
        accuracy=float(np.mean(accuracies)) if accuracies else None,
        classes=classes,
        events=events.total(),
        unknown=unknown,
        unjudged=events[None] - unknown,
        removed=events.total() - events[None] - sum(one.events for one in classes),
        for_review=sum(row.count for row in counts if row.status == "review"),
        # To pooled features, good and bad parts look alike.
        doubts=[] if fitted.inspects else doubts(support),
        held_out=answers,
        event_confidences=[one.confidence for one in rechecked if one.confidence is not None],
        event_scores=[one.score for one in rechecked],
        unchecked=unchecked,
        thresholds=[(rate, fitted.threshold(rate)) for rate in rates],
        normal=support.normal,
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


def _inspected_answers(fitted: Fitted) -> list[HeldOutAnswer]:
    anomalies, normal = fitted.held_out_anomalies(), fitted.support.normal
    threshold = fitted.threshold() if anomalies else 1
    return [
        HeldOutAnswer(example.label, (anomaly <= 1) == (example.label == normal), score=anomaly * threshold)
        for example in fitted.support.examples
        if (anomaly := anomalies.get(example.id)) is not None
    ]


def _class_reviews(
    support: SupportSet, answers: list[HeldOutAnswer], events: Counter[str | None]
) -> list[ClassReview]:
    examples = Counter(example.label for example in support.examples)
    asked = Counter(answer.label for answer in answers)
    right = Counter(answer.label for answer in answers if answer.right)
    reviews = []
    for label in support.classes:
        accuracy = right[label] / asked[label] if asked[label] else None
        is_weak = examples[label] < ENOUGH_EXAMPLES or (accuracy is not None and accuracy < GOOD_ACCURACY)
        needs_examples = is_weak and label != support.idle
        reviews.append(ClassReview(label, examples[label], events[label], accuracy, needs_examples))
    return reviews

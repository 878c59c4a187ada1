"""Doubts about a support set: examples that look mislabelled, and classes that look alike."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edgefsl.solvers.confidence import fit_temperature, held_out_logits
from edgefsl.solvers.duplicates import duplicate_groups, merge_groups
from edgefsl.solvers.features import Features
from edgefsl.solvers.task import softmax
from edgefsl.support.example import features_of, rows_of
from edgefsl.support.support_set import SupportSet

MAX_MISPLACED_RATIO = 0.8  # an example's squared distance to another class, over that to its own
MAX_ALIKE_RATIO = 0.08  # the squared distance between two classes, over the scatter within them
MAX_DOUBTS = 10  # of each kind; more would bury the ones that matter


def doubts(support: SupportSet) -> list[str]:
    """One sentence for each doubt, the strongest first."""
    examples = support.examples
    names = Counter(example.name for example in examples if Path(example.name).suffix)
    replaced = [
        f"{name} has changed, and its old image is still an example: see --list and --remove-example"
        for name, count in names.items()
        if count > 1
    ]
    if not (rows := rows_of(filter(support.is_embedded, support.classified))):
        return replaced
    classes = sorted({row.example.label for row in rows})
    crops, targets = features_of(rows), np.searchsorted(classes, [row.example.label for row in rows])
    # Near-duplicates count once, or they would hide each other's wrong label.
    groups = duplicate_groups(crops, targets, support.model.spread)
    features, targets = merge_groups(crops.pooled, targets, groups)
    misplaced = [
        f"{rows[index]} is labelled {rows[index].example.label} but looks more like {classes[other]}"
        for group, other in misplaced_examples(features, targets)
        for index in np.flatnonzero(groups == group)
    ]
    alike = [
        f"the classes {classes[first]} and {classes[second]} look alike: try --roi or another model"
        for first, second in alike_classes(features, targets)
    ]
    return [
        *_shortened(replaced, "files have changed"),
        *_shortened(misplaced, "examples look mislabelled"),
        *_shortened(alike, "pairs look alike"),
    ]


def held_out(support: Features, targets: np.ndarray, spread: float) -> np.ndarray:
    """Each example's probabilities (S, K), from a classifier that saw neither it nor its near-duplicates.

    A row is NaN if the example's class has no other distinct example.

    Args:
        support: The features of S examples.
        targets: Their classes (S,), which cover 0 to K - 1.
        spread: The backbone's typical spread within a class, from its bundle.
    """
    groups = duplicate_groups(support, targets, spread)
    features, targets = merge_groups(support.pooled, targets, groups)
    return softmax(held_out_logits(features, targets) / fit_temperature(features, targets)).T[groups]


def misplaced_examples(features: np.ndarray, targets: np.ndarray) -> list[tuple[int, int]]:
    """Each example that lies nearer to another class than to its own of three or more, with that class."""
    shots, means, _ = _statistics(features, targets)
    rows, own_shots = np.arange(len(targets)), shots[targets]
    distances = 1 - 2 * features @ means.T + np.square(means).sum(axis=1)
    others = np.maximum(own_shots - 1, 1)
    own = distances[rows, targets] * (own_shots / others) ** 2  # to the mean of the class without it
    # A mean of few examples is noisy, which makes it seem further away than its class is.
    own /= 1 + 1 / others
    distances /= 1 + 1 / shots
    distances[rows, targets] = np.inf
    ratios = distances.min(axis=1) / np.maximum(own, 1e-9)
    suspects = np.flatnonzero((ratios < MAX_MISPLACED_RATIO) & (own_shots >= 3))
    return [(int(index), int(distances[index].argmin())) for index in suspects[ratios[suspects].argsort()]]


def alike_classes(features: np.ndarray, targets: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of classes whose means are hardly further apart than chance would put them."""
    shots, means, scatter = _statistics(features, targets)
    lengths = np.square(means).sum(axis=1) - scatter / shots
    apart = lengths[:, None] + lengths - 2 * means @ means.T
    ratios = apart / np.maximum((scatter[:, None] + scatter) / 2, 1e-9)
    pairs = np.argwhere(np.triu((ratios < MAX_ALIKE_RATIO) & (shots[:, None] > 1) & (shots > 1), k=1))
    return sorted(((first, second) for first, second in pairs.tolist()), key=ratios.__getitem__)


def _statistics(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's count (K,), mean (K, D) and unbiased variance (K,), from unit features."""
    shots = np.bincount(targets)
    means = np.stack([features[targets == target].mean(axis=0) for target in range(len(shots))])
    return shots, means, (1 - np.square(means).sum(axis=1)) * shots / np.maximum(shots - 1, 1)


def _shortened(sentences: list[str], rest: str) -> Iterator[str]:
    yield from sentences[:MAX_DOUBTS]
    if len(sentences) > MAX_DOUBTS:
        yield f"{len(sentences) - MAX_DOUBTS} more {rest}"

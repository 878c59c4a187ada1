"""Labelling from nothing: groups of alike images, the questions that teach most, and new kinds of object.

Questions follow uncertainty herding (Bae, Oliveira and Sutherland, arXiv 2412.20644), weighted toward rare
classes. docs/labelling.md gives the equations, with the symbols that the comments here use.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgefsl.errors import InputError
from edgefsl.solvers.clustering import cosine_blocks, find_clusters, sample_of, smoothed_points
from edgefsl.solvers.ridge import MIN_VARIANCE, ridge_classifier
from edgefsl.solvers.task import one_hot

Labels = Sequence[str | None]

BANDWIDTH = 0.45  # τ
MAX_LABELLED_SHARE = 0.4  # of a new kind's cluster, relative to the labelled share of all images
MIN_SEPARATION = 0.3
MIN_NEW_IMAGES = 5


class Group(NamedTuple):
    """Unlabelled images that look alike."""

    members: list[int]  # rows of the pool, the most typical first
    label: str | None  # the class that they seem to be, or None for a kind that has no examples


class _Examples(NamedTuple):
    rows: np.ndarray
    targets: np.ndarray
    classes: list[str]


class Pool:
    """Labelled and unlabelled images together. It keeps no labels: to undo one, pass the earlier labels.

    Args:
        features: The pooled vectors (N, D) of all the images.
    """

    def __init__(self, features: ArrayLike) -> None:
        self._features = np.asarray(features, np.float32)
        self._anchors = sample_of(np.arange(len(self._features)))

    def questions(self, labels: Labels, count: int = 1, skip: Collection[int] = ()) -> list[int]:
        """The unlabelled rows whose labels would teach most, best first.

        Args:
            labels: Each image's label, or None where it has none.
            count: The most rows to return.
            skip: Rows not to ask about.
        """
        examples = self._examples(labels)
        candidates = sample_of(np.setdiff1d(np.arange(len(labels)), [*examples.rows, *skip]))
        if not len(candidates):
            return []
        anchors = self._points[self._anchors]
        affinity = _affinity(self._points[candidates] @ anchors.T)  # k
        coverage = np.zeros(len(anchors), np.float32)  # c
        for cosines in cosine_blocks(self._points[examples.rows], anchors):
            coverage = np.maximum(coverage, _affinity(cosines.max(axis=0)))
        weights = self._weights(examples)
        chosen: list[int] = []
        for _ in range(min(count, len(candidates))):
            gains = np.maximum(affinity - coverage, 0) @ weights
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
            coverage = np.maximum(coverage, affinity[chosen[-1]])
        return candidates[chosen].tolist()

    def guesses(self, labels: Labels) -> list[str | None]:
        """Each image's label, or else its likeliest one. All are None while nothing is labelled.

        Args:
            labels: Each image's label, or None where it has none.
        """
        examples = self._examples(labels)
        if not examples.classes:
            return list(labels)
        likeliest = self._probabilities(examples).argmax(axis=1)
        likeliest[examples.rows] = examples.targets
        return [examples.classes[target] for target in likeliest]

    def groups(self, labels: Labels) -> list[Group]:
        """Every unlabelled image, in a group for each new kind and then one for each class, largest first.

        Args:
            labels: Each image's label, or None where it has none.
        """
        guesses = self.guesses(labels)
        if None not in labels:
            return []
        is_new = self._are_new_kinds(self._examples(labels))
        members: dict[tuple[str | None, int], list[int]] = {}
        for row, cluster in enumerate(self._clusters.tolist()):
            if labels[row] is None:
                members.setdefault((None, cluster) if is_new[cluster] else (guesses[row], 0), []).append(row)
        groups = [Group(self._typical_first(rows), label) for (label, _), rows in members.items()]
        return sorted(groups, key=lambda group: (group.label is not None, -len(group.members)))

    def _examples(self, labels: Labels) -> _Examples:
        if len(labels) != len(self._features):
            raise InputError(f"there are {len(labels)} labels for {len(self._features)} images")
        given = {row: label for row, label in enumerate(labels) if label is not None}
        numbers = {label: number for number, label in enumerate(sorted(set(given.values())))}
        targets = [numbers[label] for label in given.values()]
        return _Examples(np.array(list(given), int), np.array(targets, int), list(numbers))

    def _probabilities(self, examples: _Examples) -> np.ndarray:
        classifier = ridge_classifier(self._points[examples.rows], one_hot(examples.targets))
        return classifier.probabilities(self._points)

    def _weights(self, examples: _Examples) -> np.ndarray:
        """How much it is worth to cover each anchor: w."""
        if len(examples.classes) < 2:
            return 1 / self._density
        probabilities = self._probabilities(examples)[self._anchors]
        second, first = np.sort(probabilities, axis=1)[:, -2:].T
        rarity = probabilities @ np.bincount(examples.targets).astype(np.float32) ** -2
        return (2 - first + second) * rarity / self._density

    def _typical_first(self, rows: list[int]) -> list[int]:
        points = self._points[rows]
        return [rows[place] for place in np.argsort(-points @ points.mean(axis=0), kind="stable")]

    def _are_new_kinds(self, examples: _Examples) -> np.ndarray:
        """Whether each cluster has few labels, and lies far from every class for the variance in clusters."""
        sizes = np.bincount(self._clusters)
        if not examples.classes:
            return np.ones(len(sizes), bool)
        centres, variance = self._centres_and_variance
        means = _means(self._features[examples.rows], examples.targets)
        distances = np.array([np.square(centre - means).sum(axis=1) for centre in centres])
        # Even within one class, a mean of n images strays by variance / n.
        separation = distances / variance - 1 / sizes[:, None] - 1 / np.bincount(examples.targets)  # s
        labelled_share = np.bincount(self._clusters[examples.rows], minlength=len(sizes)) / sizes
        has_few_labels = labelled_share < MAX_LABELLED_SHARE * len(examples.rows) / len(self._features)
        return has_few_labels & (sizes >= MIN_NEW_IMAGES) & (separation.min(axis=1) > MIN_SEPARATION)

    @cached_property
    def _points(self) -> np.ndarray:
        return smoothed_points(self._features, self._anchors)

    @cached_property
    def _density(self) -> np.ndarray:
        anchors = self._points[self._anchors]
        return _affinity(anchors @ anchors.T).sum(axis=1)

    @cached_property
    def _clusters(self) -> np.ndarray:
        return find_clusters(self._points, self._anchors)

    @cached_property
    def _centres_and_variance(self) -> tuple[np.ndarray, float]:
        centres = _means(self._features, self._clusters)
        residuals = self._features[self._anchors] - centres[self._clusters[self._anchors]]
        variance = float(np.square(residuals).sum()) / max(len(residuals) - len(centres), 1)
        return centres, max(variance, MIN_VARIANCE)


def _affinity(cosines: np.ndarray) -> np.ndarray:
    return np.exp((cosines - 1) / BANDWIDTH)


def _means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.stack([rows[groups == group].mean(axis=0) for group in range(groups.max() + 1)])

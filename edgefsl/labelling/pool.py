"""Labelling from nothing: groups of alike images, the questions that teach most, and new kinds of object.

Questions follow uncertainty herding (Bae, Oliveira and Sutherland, arXiv 2412.20644), weighted toward rare
classes. docs/reference/labelling.md gives the equations, with the symbols that the comments here use.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edgefsl.errors import InputError
from edgefsl.labelling.clustering import cosine_blocks, find_clusters, sample_of, smoothed_points
from edgefsl.solvers.ridge import MIN_VARIANCE, ridge_classifier
from edgefsl.solvers.task import one_hot

Labels = Sequence[str | None]

BANDWIDTH = 0.45  # τ
# Each clustering's linkage, and the fewest images in a new kind. The finer finds kinds that are near a class.
CLUSTERINGS = {0.3: 5, 0.5: 8}
MAX_LABELLED_SHARE = 0.6  # of a new kind's cluster, relative to the labelled share of all images
MIN_SEPARATION = 0.3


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
        examples, groups = self._examples(labels), []
        ungrouped = np.array([label is None for label in labels])
        for clusters, min_size in zip(self._clusterings, CLUSTERINGS.values(), strict=True):
            for number in np.flatnonzero(self._are_new_kinds(clusters, min_size, examples)):
                members = (clusters == number) & ungrouped
                if 2 * members.sum() > np.sum(clusters == number):  # or it is in a coarser group
                    groups.append(self._group(members, None))
                    ungrouped &= ~members
        guessed = np.array(guesses, object)
        groups += [self._group(ungrouped & (guessed == label), label) for label in set(guessed[ungrouped])]
        return sorted(groups, key=lambda one: (one.label is not None, -len(one.members), one.members[0]))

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
        """The weight w of each anchor: high for an unsure answer, a rare class or a sparse region."""
        if len(examples.classes) < 2:
            return 1 / self._density
        probabilities = self._probabilities(examples)[self._anchors]
        second, first = np.sort(probabilities, axis=1)[:, -2:].T
        rarity = probabilities @ np.bincount(examples.targets).astype(np.float32) ** -2
        return (2 - first + second) * rarity / self._density

    def _are_new_kinds(self, clusters: np.ndarray, min_size: int, examples: _Examples) -> np.ndarray:
        """Whether each cluster has few labels, and lies far from every class for the variance in clusters."""
        sizes, features, anchors = np.bincount(clusters), self._features, self._anchors
        if not examples.classes:
            return np.ones(len(sizes), bool)
        centres, means = _means(features, clusters), _means(features[examples.rows], examples.targets)
        scatter = float(np.square(features[anchors] - centres[clusters[anchors]]).sum())
        variance = max(scatter / max(len(anchors) - len(sizes), 1), MIN_VARIANCE)  # v
        distances = np.array([np.square(centre - means).sum(axis=1) for centre in centres])
        # Even within one class, a mean of n images strays by variance / n.
        separation = distances / variance - 1 / sizes[:, None] - 1 / np.bincount(examples.targets)  # s
        labelled_share = np.bincount(clusters[examples.rows], minlength=len(sizes)) / sizes
        has_few_labels = labelled_share < MAX_LABELLED_SHARE * len(examples.rows) / len(clusters)
        return has_few_labels & (sizes >= min_size) & (separation.min(axis=1) > MIN_SEPARATION)

    def _group(self, members: np.ndarray, label: str | None) -> Group:
        points = self._points[members]
        typical_first = np.argsort(-points @ points.mean(axis=0), kind="stable")
        return Group(np.flatnonzero(members)[typical_first].tolist(), label)

    @cached_property
    def _points(self) -> np.ndarray:
        return smoothed_points(self._features, self._anchors)

    @cached_property
    def _density(self) -> np.ndarray:
        anchors = self._points[self._anchors]
        return _affinity(anchors @ anchors.T).sum(axis=1)

    @cached_property
    def _clusterings(self) -> list[np.ndarray]:
        return [find_clusters(self._points, self._anchors, linkage) for linkage in CLUSTERINGS]


def _affinity(cosines: np.ndarray) -> np.ndarray:
    return np.exp((cosines - 1) / BANDWIDTH)


def _means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.stack([rows[groups == group].mean(axis=0) for group in range(groups.max() + 1)])

"""A run's figures: its curves, and the second paper's views of the features and of the head."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from sklearn.manifold import TSNE

from edgefsl._util.text import printable
from edgefsl.reporting.plots import figure
from edgefsl_export.training.folder import Epoch

COLOURED_CLASSES = 10
IMAGES_PER_CLASS = 100


def plot_curves(path: Path, history: Sequence[Epoch], best: Epoch) -> None:
    with figure(path, figsize=(9, 3.5)) as drawing:
        losses, accuracies = drawing.subplots(1, 2, sharex=True)
        for objective, group in groupby(history[1:], lambda epoch: epoch.objective):
            losses.plot(
                *zip(*((epoch.number, epoch.loss) for epoch in group), strict=True), ".-", label=objective
            )
        losses.set(xlabel="epoch", ylabel="training loss")
        losses.locator_params(axis="x", integer=True)
        losses.legend()
        numbers, means, intervals = np.array([(e.number, e.accuracy, e.interval) for e in history]).T
        accuracies.plot(numbers, means)
        accuracies.fill_between(numbers, means - intervals, means + intervals, alpha=0.25)
        accuracies.plot(best.number, best.accuracy, "k*", markersize=10, label="kept")
        accuracies.set(xlabel="epoch", ylabel="1-shot accuracy on held-out classes (%)")
        accuracies.legend()


def plot_features(
    path: Path, base: np.ndarray, novel: np.ndarray, novel_targets: np.ndarray, labels: Sequence[str]
) -> None:
    """t-SNE of the features (N, D): training classes in grey, and the first held-out ones in colour."""
    labels = labels[:COLOURED_CLASSES]
    members = [novel[novel_targets == target][:IMAGES_PER_CLASS] for target in range(len(labels))]
    features = np.concatenate([base, *members])
    points = TSNE(perplexity=min(30, (len(features) - 1) / 3), random_state=0).fit_transform(features)
    base_points, *novel_points = np.split(points, np.cumsum([len(base), *map(len, members[:-1])]))
    with figure(path, figsize=(8, 5.5)) as drawing:
        axes = drawing.subplots()
        marks = [axes.scatter(base_points[:, 0], base_points[:, 1], s=5, color="0.82")]
        marks += [axes.scatter(group[:, 0], group[:, 1], s=12) for group in novel_points]
        axes.set(xticks=[], yticks=[], title="t-SNE of base and novel classes")
        drawing.legend(
            marks, ["base classes", *(printable(label)[:40] for label in labels)], loc="outside right upper"
        )


def head_angles(weights: np.ndarray) -> np.ndarray:
    """The angle in degrees between each pair of class weights (K, D)."""
    directions = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    cosines = (directions @ directions.T)[np.triu_indices(len(weights), 1)]
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def plot_angles(path: Path, weights: np.ndarray) -> None:
    angles = head_angles(weights)
    with figure(path, figsize=(6, 3.5)) as drawing:
        axes = drawing.subplots()
        axes.hist(angles, bins=60)
        axes.axvline(90, color="black", linewidth=0.8)
        axes.set(xlabel="angle between two classes' weights (degrees)", ylabel="pairs of classes")
        axes.set_title(f"Mean {angles.mean():.1f}°, deviation {angles.std():.1f}°")

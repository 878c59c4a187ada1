"""Made-up features with classes in them, for the solvers' tests."""

import numpy as np


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def clusters(*count_lists, dimension=48, noise=1.6, seed=0):
    """For each list of counts a class, features and their classes, all around the same class centres."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(max(map(len, count_lists)), dimension)) + random.normal(size=dimension)
    drawn = []
    for counts in count_lists:
        classes = np.repeat(np.arange(len(counts)), counts)
        drawn += [unit(centres[classes] + noise * random.normal(size=(len(classes), dimension))), classes]
    return drawn


def real_tasks(features, labels, shots, count, queries=15):
    """Seeded tasks of these `shots`: examples, their classes, and so many queries of each class in turn."""
    random, targets = np.random.default_rng(0), np.arange(len(shots)).repeat(shots)
    for _ in range(count):
        classes = random.permutation(labels.max() + 1)[: len(shots)]
        rows = [random.permutation(np.flatnonzero(labels == each)) for each in classes]
        support = np.concatenate([each[:kept] for each, kept in zip(rows, shots, strict=True)])
        yield features[support], targets, features[np.concatenate([each[-queries:] for each in rows])]

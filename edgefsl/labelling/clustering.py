"""Clustering images into an unknown number of kinds. docs/reference/labelling.md gives the method.

Images are compared with a sample of them, the anchors, so the cost is linear in their number.
"""

from collections.abc import Iterator

import numpy as np

MAX_ANCHORS = 1500
BLOCK = 2048
DIMENSIONS = 64
SUBSPACE_ITERATIONS = 4
MAX_NEIGHBOURS = 6
IMAGES_PER_NEIGHBOUR = 8  # among few images, most neighbours would be of other kinds
MIN_CLUSTER_SIZE = 3
TIE_BREAK = 1e-6


def sample_of(rows: np.ndarray) -> np.ndarray:
    """Up to MAX_ANCHORS of `rows`, always the same ones."""
    if len(rows) <= MAX_ANCHORS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, MAX_ANCHORS, replace=False))


def cosine_blocks(points: np.ndarray, others: np.ndarray) -> Iterator[np.ndarray]:
    """The cosines between unit vectors, for a block of `points` at a time."""
    return (points[start : start + BLOCK] @ others.T for start in range(0, len(points), BLOCK))


def smoothed_points(features: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """The unit vectors z: each image's principal components, drawn toward those of its nearest anchors."""
    centre = features[anchors].mean(axis=0)
    axes = _principal_axes(_unit(features[anchors] - centre))
    points = _unit(features @ axes - centre @ axes)
    count = min(MAX_NEIGHBOURS, len(anchors) // IMAGES_PER_NEIGHBOUR)
    if not count:
        return points
    neighbours = points[anchors]
    blocks = cosine_blocks(points, neighbours)
    pulls = [neighbours[np.argpartition(-block, count)[:, :count]].mean(axis=1) for block in blocks]
    return _unit(points + np.concatenate(pulls))


def find_clusters(points: np.ndarray, anchors: np.ndarray, min_linkage: float) -> np.ndarray:
    """Each image's cluster (N,), numbered from 0: that of its nearest anchor in a cluster of some size."""
    clusters = _average_linkage(points[anchors], min_linkage)
    sizes = np.bincount(clusters)[clusters]
    kept = sizes >= min(MIN_CLUSTER_SIZE, sizes.max())
    nearest = np.concatenate([block.argmax(axis=1) for block in cosine_blocks(points, points[anchors[kept]])])
    return np.unique(clusters[kept][nearest], return_inverse=True)[1]


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-6)


def _principal_axes(rows: np.ndarray) -> np.ndarray:
    """An orthonormal basis (D, DIMENSIONS) near the leading principal axes, by subspace iteration."""
    axes = np.random.default_rng(0).standard_normal((rows.shape[1], DIMENSIONS), np.float32)
    for _ in range(SUBSPACE_ITERATIONS):
        axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
    return axes


def _average_linkage(points: np.ndarray, min_linkage: float) -> np.ndarray:
    """Each point's cluster, after merging clusters for as long as their mean cosine is over `min_linkage`.

    That mean is the dot product of their centres. All pairs of mutual nearest neighbours can merge at once.
    """
    sums, sizes, clusters = points.copy(), np.ones((len(points), 1), np.float32), np.arange(len(points))
    while True:
        centres, own = sums / sizes, np.arange(len(sums), dtype=np.int16)
        linkage = centres @ centres.T
        # Without a tie-break, copies of one image would all choose the first, and merge one pair a round.
        linkage -= TIE_BREAK * (own[:, None] ^ own).astype(np.float32)
        np.fill_diagonal(linkage, -1)
        nearest = linkage.argmax(axis=1)
        merging = (nearest[nearest] == own) & (nearest < own) & (linkage[own, nearest] > min_linkage)
        if not merging.any():
            return clusters
        sums[nearest[merging]] += sums[merging]
        sizes[nearest[merging]] += sizes[merging]
        new_numbers = np.cumsum(~merging) - 1
        clusters = new_numbers[np.where(merging, nearest, own)][clusters]
        sums, sizes = sums[~merging], sizes[~merging]

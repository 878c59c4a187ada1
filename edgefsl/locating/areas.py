"""Connected areas of a mask, in NumPy: the device runtime has no SciPy."""

import numpy as np


def label_areas(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the 8-connected areas of `mask` (h, w) from 1, in reading order, and count them. Ground is 0."""
    height, width = mask.shape
    # With a column of ground added, no run of pixels continues onto the next row.
    padded, row = np.zeros((height, width + 1), bool), width + 1
    padded[:, :width] = mask
    edges = np.flatnonzero(np.diff(padded.ravel(), prepend=False))
    starts, ends = edges[::2], edges[1::2]

    # Each run touches a range of the runs in the row above.
    first, stop = np.searchsorted(ends, starts - row), np.searchsorted(starts, ends - row, side="right")
    lower = np.repeat(np.arange(len(starts)), stop - first)
    upper = np.arange(len(lower)) + (stop - np.cumsum(stop - first))[lower]

    roots = np.arange(len(starts))
    while (roots[lower] != roots[upper]).any():
        pairs = np.sort([roots[lower], roots[upper]], axis=0)
        np.minimum.at(roots, pairs[1], pairs[0])
        while (roots[roots] != roots).any():
            roots = roots[roots]

    areas, numbers = np.unique(roots, return_inverse=True)
    labels = np.zeros(padded.shape, np.int32)
    labels[padded] = np.repeat(numbers + 1, ends - starts)
    return labels[:, :width], len(areas)

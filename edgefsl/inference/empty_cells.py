"""Regions of an example that are empty, such as a tray's unused pockets. They must not teach its label."""

import numpy as np

from edgefsl.support.example import Row, embedding_of, features_of, rows_of
from edgefsl.support.support_set import SupportSet

# Of a region's distance to the empty scene, to that of the fullest region in the same example
MAX_EMPTY_RATIO = 0.4


def empty_cells(support: SupportSet) -> list[Row]:
    """Those that look like the idle class. A defect's stay, since a missing part may be the defect."""
    if not (support.idle and support.settings.has_regions):
        return []
    empty, found = features_of(rows_of(support.of_class(support.idle))).pooled, []
    for example in support.examples:
        if example.label != support.idle and support.normal in (None, example.label):
            distances = 1 - (embedding_of(example).features.pooled @ empty.T).max(axis=1)
            numbers = np.flatnonzero(distances < MAX_EMPTY_RATIO * max(distances.max(), 0))
            found += [
                Row(example, number) for number in numbers.tolist() if distances[number] < distances.max()
            ]
    return found

"""From a part's heat to a map and boxes in the source's pixels."""

import numpy as np

from edgefsl.images import Region
from edgefsl.locating.alignment import cell_centres
from edgefsl.locating.areas import label_areas

SPOT_LEVEL = 0.5  # of a defect's peak: the edge of its box
MIN_PEAK = 0.2  # of the worst defect's, which moves the image's mean feature and so warms every patch
MAX_CELLS = 256  # along a side of an aligned part's map


def over_region(heat: np.ndarray, window: np.ndarray, region: Region) -> np.ndarray:
    """`heat` (h, w), which covers `window`, on a grid that covers `region`. It is 0 outside the window."""
    own = np.column_stack([np.diag(region[2:]), region[:2]])
    if np.array_equal(window, own):
        return heat
    # Cells of half a patch, so that every patch is met at any angle.
    side = np.min(np.linalg.norm(window[:, :2], axis=0) / heat.shape[::-1]) / 2
    columns, rows = np.ceil(np.divide(region[2:], side)).clip(1, MAX_CELLS).astype(int).tolist()
    within = (cell_centres(own, (columns, rows)) - window[:, 2]) @ np.linalg.inv(window[:, :2]).T
    cells = np.floor(within * heat.shape[::-1]).astype(int).clip(-1, heat.shape[::-1])
    return np.pad(heat, (0, 1))[cells[..., 1], cells[..., 0]]


def defect_boxes(heatmap: np.ndarray, region: Region) -> tuple[Region, ...]:
    """A box for the hottest spot, and for each separate one whose heat is over 1. The worst is first."""
    boxes: list[Region] = []
    remaining, taken = heatmap.copy(), np.zeros(heatmap.shape, bool)
    while not boxes or remaining.max() > max(1, MIN_PEAK * heatmap.max()):
        peak = np.unravel_index(remaining.argmax(), heatmap.shape)
        labels, _ = label_areas(heatmap >= SPOT_LEVEL * heatmap[peak])
        spot = labels == labels[peak]
        if not (spot & taken).any():  # or else it is only the slope of a worse one
            cells = np.argwhere(spot)[:, ::-1]
            box = Region(*cells.min(axis=0).tolist(), *(np.ptp(cells, axis=0) + 1).tolist())
            box = box.scaled((heatmap.shape[1], len(heatmap)), (region.width, region.height))
            boxes.append(box._replace(x=box.x + region.x, y=box.y + region.y))
            taken |= spot
        # A lower peak inside this spot could only grow into it.
        remaining[spot] = 0
    return tuple(boxes)

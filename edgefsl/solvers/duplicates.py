"""Near-duplicates: copies of one image, and frames of one view. They tell no more than one image does.

Features alone cannot find them all. A JPEG copy of a small image can lie further from its original than two
parts under a fixed camera lie from each other. So thumbnails are compared too, where there are any.
"""

import numpy as np

from edgefsl.solvers.constants import NEAR_DUPLICATE
from edgefsl.solvers.features import Features
from edgefsl.solvers.task import one_hot, row_dots

MAX_COPY_ERROR = 2.5  # grey levels, root mean square, between the thumbnails of copies
MAX_COPY_CHANGE = 0.15  # the same, as a share of their contrast
DRIFT = 4.0  # feature distance that camera shake causes, per squared relative change of the thumbnail
LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # JPEG keeps it far better than colour
EXAMPLES_PER_BLOCK = 256
# Augmented copies, such as flips and crops. A gap is the ratio of the distances to two successive classmates.
MIN_AUGMENTED_EXAMPLES = 12  # among fewer, gaps appear by chance
MAX_AUGMENTED_COPIES = 7  # of one image
MAX_TYPICAL_GAP = 0.45  # different images give 0.7 to 0.9
MAX_COPY_GAP = 0.75


def is_near_duplicate(image: Features, others: Features, spread: float) -> bool:
    """Whether one image shows nothing that the others do not.

    Args:
        image: The features of one image.
        others: The features of any number of images.
        spread: The backbone's typical spread within a class, from its bundle.
    """
    return bool(_near_duplicates(image, others, np.array([spread])).any())


def duplicate_groups(support: Features, targets: np.ndarray, spread: float) -> np.ndarray:
    """For each example, the number (S,) of its group of near-duplicates. A group lies within one class."""
    membership = one_hot(targets)
    distances = 1 - support.pooled @ (membership / membership.sum(axis=1, keepdims=True) @ support.pooled).T
    to_own_class = distances[np.arange(len(targets)), targets]
    # What is close for one task is far for another, so the nearest other class sets the scale.
    distances[np.arange(len(targets)), targets] = np.inf if len(membership) > 1 else spread
    scales = distances.min(axis=1)

    # Each example follows the first leader that it is a near-duplicate of, or else becomes a leader. Joining
    # every near pair instead would make one group of all the frames of a slow pan.
    order = np.lexsort((to_own_class, targets))  # the most typical first, whatever their names
    leaders, radii = np.arange(len(targets)), None
    if support.thumbnails is not None and len(targets) >= MIN_AUGMENTED_EXAMPLES:
        radii = _augmentation_radii(support.pooled, targets, order)
    for start in range(0, len(order), EXAMPLES_PER_BLOCK):
        first, stop = targets[order].searchsorted(targets[order[start]]), start + EXAMPLES_PER_BLOCK
        block, earlier = order[start:stop], order[first:stop]
        near = _near_duplicates(support[block], support[earlier], scales[block])
        if radii is not None:
            near |= 1 - support.pooled[block] @ support.pooled[earlier].T < radii[block, None]
        near = np.tril(near & (targets[block, None] == targets[earlier]), start - first - 1)
        for row in np.flatnonzero(near.any(axis=1)):
            if len(found := earlier[near[row] & (leaders[earlier] == earlier)]):
                leaders[block[row]] = found[0]
    return (np.cumsum(leaders == np.arange(len(targets))) - 1)[leaders]


def merge_groups(
    features: np.ndarray, targets: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One unit feature and one target for each group of near-duplicates."""
    if groups.max() == len(groups) - 1:
        return features, targets
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    merged = features[firsts]
    for group in np.flatnonzero(sizes > 1):
        total = features[groups == group].sum(axis=0)
        merged[group] = total / (np.linalg.norm(total) or 1)
    return merged, targets[firsts]


def _augmentation_radii(features: np.ndarray, targets: np.ndarray, order: np.ndarray) -> np.ndarray | None:
    """The distance (S,) within which an example's classmates are its augmented copies, if most have some.

    Such copies have other thumbnails. They show as a gap, after the same number of classmates throughout.
    """

    def nearest(rows: np.ndarray) -> np.ndarray:
        """The distances to each row's nearest classmates, and NaN where it has too few."""
        found = np.full((len(rows), MAX_AUGMENTED_COPIES + 1), np.nan, np.float32)
        for target in set(targets[rows].tolist()):
            members = targets[rows] == target
            distances = np.sort(1 - features[rows[members]] @ features[targets == target].T)[:, 1:]
            found[members, : distances.shape[1]] = distances[:, : found.shape[1]]
        return np.maximum(found, 1e-6)

    sample = nearest(order[:: 1 + len(order) // EXAMPLES_PER_BLOCK])
    ratios = np.sort(np.nan_to_num(sample[:, :-1] / sample[:, 1:], nan=1), axis=0)
    gaps = (ratios[len(ratios) // 2] + ratios[~(len(ratios) // 2)]) / 2  # np.median would import numpy.ma
    if gaps.min(initial=1) > MAX_TYPICAL_GAP:
        return None
    copies = np.flatnonzero(gaps <= MAX_TYPICAL_GAP)[-1] + 1
    blocks = np.split(np.arange(len(targets)), range(EXAMPLES_PER_BLOCK, len(targets), EXAMPLES_PER_BLOCK))
    return MAX_COPY_GAP * np.concatenate([nearest(block)[:, copies] for block in blocks])


def _near_duplicates(left: Features, right: Features, scales: np.ndarray) -> np.ndarray:
    """Which pairs (L, R) are near-duplicates, given the distance `scales` (L,) of different things."""
    distances, limits = 1 - left.pooled @ right.pooled.T, scales[:, None]
    if left.thumbnails is None or right.thumbnails is None:
        return distances <= NEAR_DUPLICATE * limits
    first, second = _grey(left.thumbnails), _grey(right.thumbnails)
    errors, contrasts = _errors(first, second), np.maximum(first.std(axis=1, keepdims=True), 1)
    least = np.minimum(errors, _errors(_grey(left.thumbnails[:, :, ::-1]), second))  # a copy may be mirrored
    copies, changes = least <= np.minimum(MAX_COPY_ERROR, MAX_COPY_CHANGE * contrasts), errors / contrasts
    # If the features move though the view hardly does, it is another part under a fixed camera.
    drifts = np.minimum(DRIFT * np.square(changes), NEAR_DUPLICATE)
    return copies | ((changes < 1) & (distances <= drifts * limits))


def _errors(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The root mean square difference (L, R) of each pair of rows."""
    squares = row_dots(first, first) + row_dots(second, second).T - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0) / first.shape[1])


def _grey(thumbnails: np.ndarray) -> np.ndarray:
    """Rows of grey levels about mid-grey, where float32 resolves their differences best."""
    return (thumbnails @ LUMA - 128).reshape(-1, thumbnails.shape[1] * thumbnails.shape[2])

"""Blank frames, as from a covered lens. They have features, which can pass for those of a plain surface."""

import numpy as np

from edgefsl.solvers.features import THUMBNAIL_SIDE

# In grey levels of the thumbnails
MAX_CONTRAST = 2.0
MAX_DIFFERENCE = 30.0  # from the colour of an example that it matches
MAX_DIFFERENCE_AT_BLACK = 10.0  # a dark scene is not a covered lens
MAX_TINT = 20.0  # between the channels of that difference: a grey frame is not blue water
ROWS = slice(2, -2)  # a camera writes its caption above or below these
BLOCK = 1024

_RADII = np.square(np.indices((THUMBNAIL_SIDE,) * 2) - (THUMBNAIL_SIDE - 1) / 2).sum(axis=0)[ROWS].ravel()
_SHARES = np.full(_RADII.size, 1 / _RADII.size, np.float32)
_VIGNETTE = (_SHARES * (_RADII - _RADII.mean()) / _RADII.std()).astype(np.float32)


def unmatched_blanks(queries: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Which thumbnails (Q,) are blank, though no example is nearly blank in a like colour."""
    colours, contrasts = _colours_and_contrasts(queries)
    blank = contrasts < MAX_CONTRAST
    if blank.any():
        known_colours, known_contrasts = _colours_and_contrasts(examples)
        plain = known_colours[known_contrasts < 2 * MAX_CONTRAST]
        blank[blank] = [not _is_like_any(colour, plain) for colour in colours[blank]]
    return blank


def _is_like_any(colour: np.ndarray, others: np.ndarray) -> bool:
    differences = others - colour
    is_near = np.abs(differences).max(axis=1) <= min(MAX_DIFFERENCE, MAX_DIFFERENCE_AT_BLACK + colour.max())
    return bool((is_near & (np.ptp(differences, axis=1) <= MAX_TINT)).any())


def _colours_and_contrasts(thumbnails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each thumbnail's mean colour (N, 3), and its channels' largest deviation (N,) beyond a vignette."""
    colours, variances = np.empty((2, len(thumbnails), 3), np.float32)
    for start in range(0, len(thumbnails), BLOCK):
        block = slice(start, start + BLOCK)
        cells = thumbnails[block, ROWS].reshape(-1, len(_SHARES), 3).astype(np.float32)
        colours[block] = _SHARES @ cells
        variances[block] = (
            _SHARES @ np.square(cells) - np.square(colours[block]) - np.square(_VIGNETTE @ cells)
        )
    return colours, np.sqrt(np.maximum(variances, 0).max(axis=1))

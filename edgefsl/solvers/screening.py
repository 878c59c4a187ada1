"""What pooled features add to inspection: the empty scene, and objects of another kind altogether."""

from typing import NamedTuple

import numpy as np

from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import fit_head
from edgefsl.solvers.novelty import typical_spread

# Look-alike examples give low thresholds, which compression or soft focus alone would pass.
MIN_THRESHOLD, MIN_FOREIGN_NOVELTY = 0.16, 0.5
CATEGORY_SPREAD = 0.65  # of the backbone's typical spread: examples this varied are a category, not one part
CATEGORY_DISCOUNT = 0.65  # deviations off the patches' evidence, which leaves the false rejects to this


class Screening(NamedTuple):
    """What the pooled features say about one image. The default says nothing."""

    novelty: float | None = None
    idle_share: float = 0.0  # the idle class's probability
    is_idle: bool = False
    is_foreign: bool = False  # far from every class, so neither idle nor a taught defect
    unlikeness: float | None = None  # its novelty among the good examples, as a multiple of their threshold
    discount: float = 0.0


class Screen:
    """Screens images by their pooled features.

    Args:
        support: The examples' features.
        targets: Their classes (S,).
        spread: The backbone's typical spread within a class.
        normal: The class of good parts.
        idle: The class of the empty scene, if there is one.
    """

    def __init__(
        self, support: Features, targets: np.ndarray, spread: float, normal: int, idle: int | None
    ) -> None:
        good = support[targets == normal]
        one_class = np.zeros(len(good), np.intp)
        self._all, self._idle = fit_head(support, targets, spread, alone=True, idle=idle), idle
        self._good = fit_head(good, one_class, spread, alone=True)
        is_category = len(good) > 1 and typical_spread(good.pooled, one_class) > CATEGORY_SPREAD * spread
        self._discount = CATEGORY_DISCOUNT if is_category else 0.0

    def __call__(self, queries: Features, reject: bool) -> list[Screening]:
        """Only with `reject` does being unlike the good examples count against an image."""
        rows, novelty = self._all.predict(queries)
        is_foreign = novelty > max(self._all.threshold(), MIN_FOREIGN_NOVELTY)
        shares = np.zeros(len(rows)) if self._idle is None else rows[:, self._idle]
        is_idle = (rows.argmax(axis=1) == self._idle) & ~is_foreign
        columns = [novelty, shares, is_idle, is_foreign]
        if reject:
            unlikeness = self._good.predict(queries).novelty / max(self._good.threshold(), MIN_THRESHOLD)
            columns += [unlikeness, np.full(len(rows), self._discount)]
        return list(map(Screening, *(column.tolist() for column in columns)))

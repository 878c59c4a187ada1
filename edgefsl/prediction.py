"""The answer for one image."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from edgefsl.support.example import Example

Status = Literal["ok", "review", "unknown", "error"]


@dataclass(frozen=True, eq=False, slots=True)
class Prediction:
    """`label` is None for an image that is unknown or unreadable, so no class can be mistaken for either."""

    path: str  # "image N" for an image that is not a file
    label: str | None
    status: Status
    confidence: float | None = None  # the chance that the likeliest class is right, if any class is
    novelty: float | None = None  # higher is less like every class
    error: str | None = None
    nearest: Example | None = field(default=None, repr=False)
    _classes: tuple[str, ...] = field(default=(), repr=False)
    _row: np.ndarray | None = field(default=None, repr=False)

    @property
    def probabilities(self) -> dict[str, float]:
        """The probability of each class, in sorted order."""
        return {} if self._row is None else dict(zip(self._classes, self._row.tolist(), strict=True))

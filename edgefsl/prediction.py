"""The answer for one image."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from edgefsl.reporting.records import record
from edgefsl.support.example import Example

Status = Literal["ok", "review", "unknown", "error"]


@dataclass(frozen=True, eq=False, slots=True)
class Prediction:
    """What a classifier makes of one image.

    Attributes:
        path: The image's path or name; "image N" if it has none.
        label: Its class. None if it is unknown or unreadable, so that no class can be mistaken for either.
        status: "ok", "review", "unknown" or "error".
        confidence: The chance that the likeliest class is right, given that one of the classes is.
        novelty: The open-set score. Higher is less like every class.
        error: Why the image could not be read.
        nearest: The example that is most like it.
    """

    path: str
    label: str | None
    status: Status
    confidence: float | None = None
    novelty: float | None = None
    error: str | None = None
    nearest: Example | None = field(default=None, repr=False)
    _classes: tuple[str, ...] = field(default=(), repr=False)
    _row: np.ndarray | None = field(default=None, repr=False)

    @property
    def probabilities(self) -> dict[str, float]:
        """The probability of each class, in sorted order."""
        return {} if self._row is None else dict(zip(self._classes, self._row.tolist(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        """The record that `edgefsl classify --format json` writes, in plain Python types."""
        probabilities = {label: round(share, 6) for label, share in self.probabilities.items()}
        return {**record(self), "probabilities": probabilities}

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict())

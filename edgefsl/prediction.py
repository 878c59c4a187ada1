"""The answer for one image, or for one object in it."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from edgefsl.images import Region
from edgefsl.support.example import Example

Status = Literal["ok", "review", "unknown", "error"]
Verdict = Literal["pass", "fail", "fault"]

RECORD_FIELDS = (
    *("path", "label", "confidence", "status", "novelty", "error", "anomaly", "box"),
    *("verdict", "reason", "count", "name", "region", "boxes"),
)


@dataclass(frozen=True, eq=False, slots=True)
class Prediction:
    """What a classifier makes of one image.

    Attributes:
        path: The image's path or name; "image N" if it has none.
        label: Its class. None if it is unknown or unreadable, so that no class can be mistaken for either.
        status: "ok", "review", "unknown" or "error".
        confidence: The chance that the likeliest class is right, given that one of the classes is. When
            inspecting, the chance that the answer is right, be it a pass, a named defect or an unknown one.
        novelty: The open-set score. Higher is less like every class.
        error: Why the image could not be read.
        nearest: The example that is most like it.
        anomaly: When inspecting, how unlike the good examples it is. Above 1 it fails.
        box: The (x, y, width, height) of a failure's worst spot, in the pixels of the upright image.
        heatmap: When inspecting, the anomaly (h, w) of each patch of `region`.
        verdict: When inspecting or counting: "pass", "fail", or "fault" where it can't be told.
        reason: Why the verdict is "fault", why an image needs review, or how the count is wrong.
        boxes: A box for each separate defect, the worst first.
        region: The (x, y, width, height) that the answer is about, unless that is the whole image.
        name: The name of a fixed region.
        objects: With regions or finding, a prediction for each region or object.
        count: With regions or finding, the number of objects. An empty region holds none.
    """

    path: str
    label: str | None
    status: Status
    confidence: float | None = None
    novelty: float | None = None
    error: str | None = None
    nearest: Example | None = field(default=None, repr=False)
    anomaly: float | None = None
    box: Region | None = None
    heatmap: np.ndarray | None = field(default=None, repr=False)
    verdict: Verdict | None = None
    reason: str | None = None
    boxes: tuple[Region, ...] = field(default=(), repr=False)
    region: Region | None = None
    name: str | None = None
    objects: tuple["Prediction", ...] = field(default=(), repr=False)
    count: int | None = None
    _classes: tuple[str, ...] = field(default=(), repr=False)
    _row: np.ndarray | None = field(default=None, repr=False)

    @property
    def probabilities(self) -> dict[str, float]:
        """The probability of each class, in sorted order."""
        return {} if self._row is None else dict(zip(self._classes, self._row.tolist(), strict=True))

    @property
    def certainty(self) -> tuple[bool, float]:
        """A key to sort by, which puts first the answers that most need a look."""
        if self.anomaly is not None:
            return True, abs(math.log(self.anomaly))  # the closest to the threshold
        if self.label is None:
            return False, self.novelty or 0.0
        return True, self.confidence or 0.0

    def to_dict(self) -> dict[str, Any]:
        """The record that `edgefsl classify --format json` writes, in plain Python types."""
        record = {name: _plain(getattr(self, name)) for name in RECORD_FIELDS}
        record["probabilities"] = {label: round(share, 6) for label, share in self.probabilities.items()}
        return record | {"objects": [one.to_dict() for one in self.objects]}

    def to_json(self) -> str:
        """`to_dict` as one line of JSON."""
        return json.dumps(self.to_dict())


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return list(map(_plain, value))
    return round(value, 4) if isinstance(value, float) else value

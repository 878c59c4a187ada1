"""References: what inspection learns from the good examples, and matches each crop against."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.images.resize import Size
from edgefsl.inspection.bank import Bank
from edgefsl.inspection.matches import Matches
from edgefsl.inspection.places import Places
from edgefsl.inspection.search import Search
from edgefsl.inspection.spread import TAPER, Spread, strangeness
from edgefsl.locating.alignment import Alignment, Placed
from edgefsl.locating.crop import Crop
from edgefsl.solvers.novelty import FALSE_REJECTS

Part = TypeVar("Part", Alignment, Bank, Matches, Places)

OWN_KIND = 2  # times the usual gap between whole-image statistics
ALIKE = 0.01  # of the squared distance to a degraded copy, overall: frames of one part lie nearer together


@dataclass(frozen=True, eq=False)
class References:
    """It works from any thread. Examples are numbered as `learn` was given them."""

    size: Size  # of the patch graph's input
    alignment: Alignment | None
    search: Search
    rows: list[int]  # the examples that gave patches
    sampled: int  # the first so many of `rows` stand for all the examples. The rest were picked as unusual.
    good: Matches  # of each of `rows`, with its own patches out of reach
    degraded: Matches  # of a degraded copy of the first few, likewise
    outliers: list[int]  # the examples that were left out, as far from every other

    @property
    def wanted(self) -> Size | None:
        """How far a whole image may be reduced as it is decoded. None is not at all."""
        return None if self.alignment else self.size

    @property
    def spread(self) -> Spread:
        return Spread.of(self.good[: self.sampled], self.degraded)

    @property
    def strangeness(self) -> np.ndarray:
        """How far each of `rows` scores above the sample and its degraded copies. Above 1 it is far."""
        return strangeness(self.good, Matches.concatenate([self.good[: self.sampled], self.degraded]))

    @property
    def suspects(self) -> list[int]:
        """The examples that are nearly outliers. Their worst spots may be defects, and are not learnt."""
        fails = self.good.scores > self.spread.threshold(FALSE_REJECTS)
        is_odd = fails & (self.strangeness > 1 - TAPER)
        if len(self.rows) < 2 or not is_odd.any() or not self.search.places:
            return []
        # One that also differs as a whole is the only example of its kind, and is learnt whole.
        gaps = self._overall_gaps()
        return np.array(self.rows)[is_odd & (gaps < OWN_KIND * np.median(gaps))].tolist()

    @property
    def notes(self) -> list[str]:
        """Warnings for the user."""
        overall, copies = self.good.overall, self.degraded.overall
        degrading = np.median(np.square(overall[: len(copies)] - copies).sum(axis=1))
        if len(overall) == 1 or np.median(self._overall_gaps()) > ALIKE * degrading:
            return []
        return [
            "The good examples are nearly identical, so the threshold is tight. If they are frames of one "
            "part, other good parts will fail: add different parts, or calibrate"
        ]

    def _overall_gaps(self) -> np.ndarray:
        """The squared distance from each example's whole-image statistics to the nearest other's."""
        overall = self.good.overall
        return np.sort([np.square(overall - one).sum(axis=1) for one in overall])[:, 1]

    def activate(self, graph: PatchEncoder) -> None:
        """Build whatever the first match would otherwise have to."""
        graph.activate(self.size, self.search.bank.inputs)

    def match(self, graph: PatchEncoder, crop: Crop) -> Matches:
        """One row."""
        return self.search.match(graph, placed(crop, self.size, self.alignment))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "References":
        """Raises KeyError or ValueError if they are damaged."""

        def part(kind: type[Part], name: str) -> Part:
            return kind(*(arrays[f"{name}_{field.name}"] for field in fields(kind)))

        width, height = arrays["size"].tolist()
        return cls(
            (width, height),
            part(Alignment, "alignment") if "alignment_box" in arrays else None,
            Search(part(Bank, "bank"), part(Places, "places") if "places_patches" in arrays else None),
            arrays["rows"].tolist(),
            int(arrays["sampled"][0]),
            part(Matches, "good"),
            part(Matches, "degraded"),
            arrays["outliers"].tolist(),
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        numbers = {"size": self.size, "rows": self.rows, "sampled": [self.sampled], "outliers": self.outliers}
        arrays = {name: np.array(values, np.int32) for name, values in numbers.items()}
        parts: dict[str, Any] = {"alignment": self.alignment, "good": self.good, "degraded": self.degraded}
        for name, part in (parts | {"bank": self.search.bank, "places": self.search.places}).items():
            if part:
                arrays |= {f"{name}_{field.name}": getattr(part, field.name) for field in fields(part)}
        return arrays


def placed(crop: Crop, size: Size, alignment: Alignment | None) -> Placed:
    """The patch graph's input for a crop."""
    return alignment.place(crop, size) if alignment else Placed.as_it_lies(crop, size)

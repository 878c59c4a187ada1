"""The protocol for sets of good and defective parts: three draws of ten examples, against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

SHOTS, DRAWS = 10, 3
MAX_GOOD, MAX_PER_DEFECT = 60, 45


@dataclass(frozen=True)
class InspectionSet:
    name: str
    good: list[Path]
    defective: list[Path]

    def examples(self, draw: int, shots: int = SHOTS) -> list[Path]:
        return self.good[draw * SHOTS :][:shots]

    @property
    def good_queries(self) -> list[Path]:
        return self.good[DRAWS * SHOTS :]

    @property
    def queries(self) -> list[Path]:
        return self.good_queries + self.defective

    def auroc(self, scores: Sequence[float], every: int = 1) -> float:
        """From the scores of `queries[::every]`."""
        count = len(self.good_queries[::every])
        wins = [(bad > good) + (bad == good) / 2 for good in scores[:count] for bad in scores[count:]]
        return sum(wins) / len(wins)


def find_sets(data: Path) -> list[InspectionSet]:
    """Each subfolder that has a `good` folder. Its other folders are defects."""
    sets = []
    for good in sorted(data.glob("*/good")):
        defects = sorted(set(good.parent.iterdir()) - {good})
        defective = [path for folder in defects for path in sorted(folder.iterdir())[:MAX_PER_DEFECT]]
        sets.append(InspectionSet(good.parent.name, sorted(good.iterdir())[:MAX_GOOD], defective))
    return sets

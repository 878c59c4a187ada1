"""The protocol for sets of good and defective parts: three draws of ten examples, against the rest."""

import random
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


def find_sets(data: Path, seed: int | None = None) -> list[InspectionSet]:
    """Each subfolder that has a `good` folder. Its other folders are defects. A seed shuffles the images."""

    def images(folder: Path, count: int) -> list[Path]:
        paths = sorted(folder.iterdir())[:count]
        return paths if seed is None else random.Random(seed).sample(paths, len(paths))

    sets = []
    for good in sorted(data.glob("*/good")):
        defects = sorted(set(good.parent.iterdir()) - {good})
        defective = [path for folder in defects for path in images(folder, MAX_PER_DEFECT)]
        sets.append(InspectionSet(good.parent.name, images(good, MAX_GOOD), defective))
    return sets

"""References: what inspection learns from the good examples, and matches each image against."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.images import Region
from edgefsl.images.resize import Size
from edgefsl.inspection.bank import Bank
from edgefsl.inspection.matches import Matches
from edgefsl.locating.crop import Crop

TOP_PATCHES = 5  # the worst, which give an image its score
BACKGROUND_SHARE = 0.7  # of the median distance, which noise and compression raise everywhere alike
MIN_HEAT = 1e-4  # keeps log scores finite


@dataclass(frozen=True, eq=False)
class References:
    size: Size  # of the patch graph's input
    bank: Bank
    rows: np.ndarray  # (G,) the places, among the good examples, of those that set the threshold
    good: Matches  # of those, each with its own patches left out of the bank
    degraded: Matches  # of a degraded copy of each, searched for in the same way

    @property
    def wanted(self) -> Size | None:
        """How far a whole image may be reduced as it is decoded."""
        return self.size

    @property
    def outliers(self) -> list[int]:
        return []

    @property
    def notes(self) -> list[str]:
        return []

    def activate(self, graph: PatchEncoder) -> None:
        graph.activate(self.size, self.bank.inputs)

    def match(self, graph: PatchEncoder, crop: Crop) -> Matches:
        return search(graph, crop.pixels(self.size), crop.region, self.bank.inputs)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "References":
        good, degraded = (
            Matches.from_arrays(
                {key.removeprefix(name): arrays[key] for key in arrays if key.startswith(name)}
            )
            for name in ("good_", "degraded_")
        )
        return cls(tuple(arrays["size"].tolist()), Bank.from_arrays(arrays), arrays["rows"], good, degraded)

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"size": np.array(self.size), "rows": self.rows, **self.bank.to_arrays()}
        for name, matches in {"good_": self.good, "degraded_": self.degraded}.items():
            arrays |= {name + key: array for key, array in matches.to_arrays().items()}
        return arrays


def search(
    graph: PatchEncoder, pixels: np.ndarray, region: Region, inputs: Mapping[str, np.ndarray]
) -> Matches:
    outputs = graph.run(pixels, inputs, "distances", "descriptor", "moments")
    distances, (mean, square) = outputs["distances"], outputs["moments"]
    heat = np.maximum(distances - np.float32(BACKGROUND_SHARE) * np.median(distances), MIN_HEAT)
    score = math.log(np.sort(heat, axis=None)[-TOP_PATCHES:].mean())
    overall = np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))]) * inputs["scales"]
    descriptor = np.concatenate([outputs["descriptor"], overall], dtype=np.float32)
    return Matches(np.array([score], np.float32), descriptor[None], heat[None], np.array([region]))

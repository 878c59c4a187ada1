"""Matching one part's patches against the good ones, anywhere and in place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.inspection.bank import Bank
from edgefsl.inspection.matches import PEAK_PATCH, PEAK_RESIDUAL, Matches
from edgefsl.inspection.places import Places
from edgefsl.locating.alignment import Placed

PLACE_WEIGHT = 0.5  # of the distance in place, which is noisier than the bank's
GROUND_WEIGHT = 0.3  # of the patches beside an aligned part, which show shadows, dirt and its neighbours
BACKGROUND_SHARE = 0.7  # of the median distance, which noise and compression raise everywhere alike
TOP_PATCHES, BROAD_PATCHES = 5, 15  # the worst, which give an image its scores
MIN_HEAT = 1e-4  # keeps log scores finite
# As in the patch graph: patches at the edge count for less, and a spot is a soft maximum of the heat.
EDGE_WINDOW, EDGE_POWER, PEAK_POWER = 5, 0.75, 6


@dataclass(frozen=True, eq=False)
class Search:
    """The good patches."""

    bank: Bank
    places: Places | None  # None for parts that lie at any angle and can't be aligned

    def match(self, graph: PatchEncoder, part: Placed, without: Sequence[int] = ()) -> Matches:
        """One row. The examples `without` are out of reach."""
        inputs = self.bank.inputs_without(without)
        outputs = graph.run(part.pixels, inputs, "patches", "distances", "descriptor", "moments")
        distances, (mean, square) = outputs["distances"], outputs["moments"]
        overall = np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))]) * self.bank.scales
        descriptor = np.concatenate([outputs["descriptor"], overall], dtype=np.float32)
        heat = bank_heat = _heat(distances, part)
        if places := self.places:
            in_place, nearest = places.search(outputs["patches"], without)
            heat = _heat(distances + PLACE_WEIGHT * in_place * _edge_weights(*distances.shape), part)
            # The graph's spot is that of the bank's search alone, which a missing piece escapes.
            spot = (heat / heat.max()) ** PEAK_POWER
            patch, good = (np.tensordot(spot / spot.sum(), grid) for grid in (outputs["patches"], nearest))
            descriptor[PEAK_PATCH] = patch
            descriptor[PEAK_RESIDUAL] = patch - places.mean - places.basis @ good
        scores = _score(heat, TOP_PATCHES), _score(bank_heat, BROAD_PATCHES)
        return Matches(
            *(np.array([one]) for one in (*scores, descriptor, heat, part.region, part.window, part.pose))
        )


def _score(heat: np.ndarray, count: int) -> float:
    return math.log(np.sort(heat, axis=None)[-count:].mean())


def _heat(distances: np.ndarray, part: Placed) -> np.ndarray:
    shares = Image.fromarray(part.silhouette.astype(np.float32))
    is_part = np.asarray(shares.resize((distances.shape[1], len(distances)), Image.Resampling.BOX)) > 0
    weighted = np.where(is_part, distances, GROUND_WEIGHT * distances)
    return np.maximum(weighted - BACKGROUND_SHARE * np.median(weighted), MIN_HEAT).astype(np.float32)


def _edge_weights(rows: int, columns: int) -> np.ndarray:
    down, across = (
        np.convolve(np.ones(count), np.full(EDGE_WINDOW, 1 / EDGE_WINDOW))[EDGE_WINDOW // 2 :][:count]
        for count in (rows, columns)
    )
    return np.outer(down, across) ** EDGE_POWER

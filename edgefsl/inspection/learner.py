"""Learner: turns some good examples into references."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from edgefsl._util.parallel import map_on_threads
from edgefsl._util.progress import progress_bar
from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.bundle import PatchLayout
from edgefsl.images.resize import Size
from edgefsl.images.views import degraded, turned
from edgefsl.inspection.bank import Bank, Normalisation
from edgefsl.inspection.heatmaps import SPOT_LEVEL
from edgefsl.inspection.matches import Matches
from edgefsl.inspection.places import Places
from edgefsl.inspection.references import References, placed
from edgefsl.inspection.search import Search
from edgefsl.locating.alignment import Alignment, Placed
from edgefsl.locating.crop import Crop

Item = TypeVar("Item")
Result = TypeVar("Result")

FIXED_BANK_SIZE, TURNED_BANK_SIZE = 1024, 4096  # patches; parts at any angle have many more that differ
DEGRADED_VIEWS, TURNED_VIEWS = 10, 80  # in all, shared among the examples
NORMALISING_EXAMPLES = 4  # enough for the mean feature
# Whether parts lie at any angle: the first examples are turned, and compared with these many.
ANGLE_CHECK_EXAMPLES, COMPARED_EXAMPLES, CHECKED_ANGLES = 2, 10, range(45, 360, 45)
CHANCE_DISTANCE = 0.1  # as a share of how far a turn moves an example
MAX_TURNED_DISTANCE = 0.8  # as a share of the upright distance, for parts that lie at any angle
UNSEEN_ANGLE = 180  # a half turn leaves no corners to fill
MIN_GRID = 4  # patches along a side


class Variant(NamedTuple):
    """A good example, perhaps turned or degraded."""

    row: int
    degrees: float = 0
    seed: int | None = None  # of the degradation


class Learner:
    """Learns the parts' alignment, size and normalisation from a `sample` of the rows of `good`."""

    def __init__(
        self,
        graph: PatchEncoder,
        good: Sequence[Crop],
        empty: Sequence[Crop],
        resolution: int,
        progress: bool,
        sample: list[int],
    ) -> None:
        self._graph, self._good, self._progress, self._sample = graph, good, progress, sample
        scene, sizes = empty[0] if empty else None, []

        def crop(row: int) -> Crop:
            sizes.append((one := good[row]).size)
            return one

        self._alignment = Alignment.learn(map_on_threads(crop, sample), scene)
        if self._alignment:
            sizes = [tuple(np.ptp(self._alignment.box, axis=0))]
        self._size = input_size(sizes, resolution, graph.layout)
        self._backdrop = scene.pixels(self._size) if scene else None
        self._parts = dict(zip(sample, map_on_threads(self._placed, sample), strict=True))
        self._patches: dict[Variant, np.ndarray] = {}
        self._normalisation, self._any_angle = self._normalisation_and_pose()

    def references(self, extra: Sequence[int] = ()) -> References:
        """From the sample and some `extra` examples, each matched as if it were not among them."""
        sample, rows = self._sample, [*self._sample, *extra]
        self._parts.update(zip(extra, map_on_threads(self._placed, extra), strict=True))
        copies = [Variant(sample[seed % len(sample)], seed=seed) for seed in range(DEGRADED_VIEWS)]
        views = [*map(Variant, rows), *copies]
        search = self._search(views, {}, rows[0])
        # For parts at any angle, one that the bank lacks is a harder test than their own.
        degrees = UNSEEN_ANGLE if self._any_angle else 0
        tests = [Variant(row, degrees) for row in rows]
        tests += [Variant(row, degrees, DEGRADED_VIEWS + n) for n, row in enumerate(sample[:DEGRADED_VIEWS])]

        def held_out(view: Variant) -> Matches:
            return search.match(self._graph, self._part(view), [view.row] if len(rows) > 1 else [])

        found = Matches.concatenate(self.each(held_out, tests))
        worse = found[len(rows) :]
        good = found[: len(rows)] if len(rows) > 1 else worse  # a lone example would match itself
        references = References(self._size, self._alignment, search, rows, len(sample), good, worse, [])
        if not references.suspects:
            return references
        heats = dict(zip(rows, good.heat, strict=True))
        spots = {row: heats[row] >= SPOT_LEVEL * heats[row].max() for row in references.suspects}
        return replace(references, search=self._search(views, spots, rows[good.scores.argmin()]))

    def match(self, search: Search, row: int, without: Sequence[int]) -> Matches:
        """One example, with the examples `without` out of reach."""
        return search.match(self._graph, self._part(Variant(row)), without)

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """`map`, on every core and with a progress bar."""
        results = map_on_threads(function, items)
        return progress_bar(results, total=len(items), description="Learning", enabled=self._progress)

    def _search(self, views: list[Variant], spots: Mapping[int, np.ndarray], plainest: int) -> Search:
        """The patches of `views`. Within an example's `spots`, the `plainest` example's stand in for them."""
        size = TURNED_BANK_SIZE if self._any_angle else FIXED_BANK_SIZE
        inputs = Bank.empty(self._normalisation, size).inputs
        self._graph.activate(self._size, inputs)

        def patches(view: Variant) -> np.ndarray:
            return self._graph.run(self._part(view).pixels, inputs, "patches")["patches"]

        new = [view for view in views if view not in self._patches]
        self._patches.update(zip(new, self.each(patches, new), strict=True))

        def grid_of(view: Variant) -> np.ndarray:
            if view.row not in spots:
                return self._patches[view]
            return np.where(spots[view.row][..., None], self._patches[Variant(plainest)], self._patches[view])

        grids = [(view.row, grid_of(view)) for view in views]

        def rows() -> Iterator[tuple[int, np.ndarray]]:
            yield from ((row, grid.reshape(-1, grid.shape[2])) for row, grid in grids)
            # Each example has its own angles, so together they cover the circle finely.
            turns = [
                Variant(self._sample[turn % len(self._sample)], 360 * (turn + 0.5) / TURNED_VIEWS)
                for turn in range(TURNED_VIEWS if self._any_angle else 0)
            ]
            for view, grid in zip(turns, self.each(patches, turns), strict=True):
                # Neighbours overlap, and there are many such views, so every other patch will do.
                yield view.row, grid[np.indices(grid.shape[:2]).sum(axis=0) % 2 == 0]

        bank = Bank.of(self._normalisation, rows(), size)
        mean = bank.inputs["bank"].mean(axis=0)
        return Search(bank, None if self._any_angle else Places.of(mean, bank.inputs["basis"], grids))

    def _normalisation_and_pose(self) -> tuple[Normalisation, bool]:
        """The examples' normalisation, and whether they lie at any angle, even once they are aligned."""
        channels, sample = self._graph.layout.channels, self._sample
        width = sum(channels)
        inputs = Bank.empty(Normalisation(np.zeros(width), np.ones(width)), FIXED_BANK_SIZE).inputs
        self._graph.activate(self._size, inputs)

        def moments(views: list[Variant]) -> np.ndarray:
            def run(view: Variant) -> np.ndarray:
                return self._graph.run(self._part(view).pixels, inputs, "moments")["moments"]

            return np.stack(list(map_on_threads(run, views)))

        is_upright = len(sample) == 1 or (self._alignment and self._alignment.turns)
        given = moments(
            list(map(Variant, sample[: NORMALISING_EXAMPLES if is_upright else COMPARED_EXAMPLES]))
        )
        normalisation = Normalisation.of(given, channels)
        if is_upright:
            return normalisation, False
        turns = moments(
            [Variant(row, angle) for row in sample[:ANGLE_CHECK_EXAMPLES] for angle in CHECKED_ANGLES]
        )
        means, turned_means = (found[:, 0] * normalisation.scales for found in (given, turns))
        return normalisation, lie_at_any_angle(means, turned_means.reshape(ANGLE_CHECK_EXAMPLES, -1, width))

    def _placed(self, row: int) -> Placed:
        return placed(self._good[row], self._size, self._alignment)

    def _part(self, view: Variant) -> Placed:
        part = self._parts.get(view.row) or self._placed(view.row)
        if view.degrees:
            part = part._replace(pixels=turned(part.pixels, view.degrees), silhouette=np.ones((1, 1), bool))
        if view.seed is None:
            return part
        width, height = np.ceil(np.linalg.norm(part.window[:, :2], axis=0)).astype(int).tolist()
        return part._replace(pixels=degraded(part.pixels, (width, height), view.seed, self._backdrop))


def input_size(sizes: Sequence[Sequence[float]], resolution: int, layout: PatchLayout) -> Size:
    """The size with the median aspect of `sizes` and about the area of a square of side `resolution`."""
    stretch = math.sqrt(np.median([width / height for width, height in sizes]))
    shortest = max(MIN_GRID * layout.stride, layout.multiple)
    stretch = min(max(stretch, shortest / resolution), resolution / shortest)
    width, height = (
        layout.multiple * round(resolution * ratio / layout.multiple) for ratio in (stretch, 1 / stretch)
    )
    return width, height


def lie_at_any_angle(upright: np.ndarray, turned: np.ndarray) -> bool:
    """Whether turning an example brings it much closer to a quarter of the others, or more.

    Args:
        upright: The scaled mean feature of each example, (S, D).
        turned: Those of the first R examples at each of T angles, (R, T, D).
    """
    ratios = []
    for index, views in enumerate(turned):
        others = np.delete(upright, index, axis=0)
        as_given = np.square(others - upright[index]).sum(axis=1)
        at_best = np.square(others[:, None] - views).sum(axis=2).min(axis=1)
        # Between examples that are nearly the same, a turn can come closer by chance.
        floor = CHANCE_DISTANCE * np.square(views - upright[index]).sum(axis=1).mean() + 1e-12
        ratios.append((at_best + floor) / (as_given + floor))
    return bool(np.quantile(ratios, 0.25) < MAX_TURNED_DISTANCE)

"""Learning references from good examples."""

import math
from collections.abc import Sequence

import numpy as np

from edgefsl._util.parallel import map_on_threads
from edgefsl._util.progress import progress_bar
from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.bundle import PatchLayout
from edgefsl.images.resize import Size
from edgefsl.images.views import degraded
from edgefsl.inspection.bank import BANK_SIZE, Bank, Normalisation
from edgefsl.inspection.matches import Matches
from edgefsl.inspection.references import References, search
from edgefsl.locating.crop import Crop

MAX_HELD_OUT = 32
MIN_GRID = 4  # patches along a side


def learn(
    graph: PatchEncoder, good: Sequence[Crop], empty: Sequence[Crop], resolution: int, progress: bool
) -> References:
    """Make a bank of the good examples' patches, and match each example as if it were not in the bank."""
    rows = list(range(min(len(good), MAX_HELD_OUT)))
    regions = [good[row].region for row in rows]
    size = input_size([region[2:] for region in regions], resolution, graph.layout)
    pixels = [good[row].pixels(size) for row in rows]
    width = sum(graph.layout.channels)
    inputs = Bank.empty(Normalisation(np.zeros(width), np.ones(width))).inputs
    moments = np.stack([graph.run(one, inputs, "moments")["moments"] for one in pixels])
    normalisation = Normalisation.of(moments, graph.layout.channels)
    inputs = Bank.empty(normalisation).inputs

    def view(row: int, seed: int | None) -> np.ndarray:
        return pixels[row] if seed is None else degraded(pixels[row], regions[row][2:], seed)

    def patches(task: tuple[int, int | None]) -> tuple[int, np.ndarray]:
        return task[0], graph.run(view(*task), inputs, "patches")["patches"].reshape(-1, width)

    tasks = [(row, seed) for row in rows for seed in (None, row)]
    found = progress_bar(
        map_on_threads(patches, tasks), total=len(tasks), description="Learning", enabled=progress
    )
    bank = Bank.of(normalisation, found, BANK_SIZE)
    originals, copies = (
        Matches.concatenate(
            search(
                graph,
                view(row, seed and seed + row),
                regions[row],
                bank.inputs_without(row if len(rows) > 1 else -1),
            )
            for row in rows
        )
        for seed in (None, len(rows))
    )
    return References(size, bank, np.array(rows), originals if len(rows) > 1 else copies, copies)


def input_size(sizes: Sequence[Size], resolution: int, layout: PatchLayout) -> Size:
    """The size with the median aspect of `sizes` and about the area of a square of side `resolution`."""
    stretch = math.sqrt(np.median([width / height for width, height in sizes]))
    shortest = max(MIN_GRID * layout.stride, layout.multiple)
    stretch = min(max(stretch, shortest / resolution), resolution / shortest)
    width, height = (
        layout.multiple * round(resolution * ratio / layout.multiple) for ratio in (stretch, 1 / stretch)
    )
    return width, height

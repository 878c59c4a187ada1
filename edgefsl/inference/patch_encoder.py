"""Running the patch graph: to learn a bank of good patches, and to match an image against that bank."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from edgefsl._util.parallel import map_on_threads
from edgefsl._util.progress import progress_bar
from edgefsl.backends.protocol import Backend
from edgefsl.bundle import INPUT_NAME, PATCHES, Bundle, PatchLayout, check_patch_outputs
from edgefsl.errors import BackendError, BundleError
from edgefsl.images import Framing, NamedImage, Region
from edgefsl.images.arrays import to_image
from edgefsl.images.resize import Size
from edgefsl.images.sources import blaming
from edgefsl.images.views import degraded, turned
from edgefsl.solvers.duplicates import duplicate_groups
from edgefsl.solvers.patches import (
    BANK_SIZE,
    TURNED_BANK_SIZE,
    Bank,
    Matches,
    Normalisation,
    References,
    lie_at_any_angle,
)
from edgefsl.support.support_set import SupportSet

log = logging.getLogger(__name__)

MAX_HELD_OUT = 32  # good examples that give altered views and the threshold; the rest give only patches
MIN_DEGRADED_VIEWS, TURNED_VIEWS = 10, 80  # in all, shared among the examples
ANGLE_CHECK_EXAMPLES, CHECKED_ANGLES = 2, range(45, 360, 45)
UNSEEN_ANGLE = 180  # a half turn leaves no corners to fill
MAX_CACHED_BYTES = 2**25
MOVING_VIEWS, MAX_BACKDROPS = 30, 3  # an idle class means that parts move, and are seldom quite in place
MIN_GRID = 4  # patches along a side
MIN_GROUPS, MAX_COPIES = 3, 2  # fewer groups of near-duplicates, with more copies in one, may all be one part
SAME_PART_CORRELATION = 0.5  # between the pixels of two frames
NOISE_BLOCK, MAX_SAME_PART_CHANGE = 8, 2.5  # pixels a side; grey levels, in nine blocks of ten


class Frame(NamedTuple):
    """An image that is ready for the patch graph."""

    pixels: np.ndarray  # (H, W, 3) uint8
    region: Region  # what it shows of its source
    clipped: bool  # a spot lay far outside the intensity window


class Match(NamedTuple):
    """What the search of a bank finds in one image, with its frame's `region` and `clipped`."""

    patches: Matches
    region: Region
    clipped: bool


class PatchEncoder:
    """A bundle's patch graph on an open back end, checked against the bundle's probe."""

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        if bundle.patch_layout is None:
            raise BundleError(f"{bundle.path} has no patch graph")
        self.layout = bundle.patch_layout
        self._network, self._runner = backend.load(PATCHES), backend.description
        inputs, expected = bundle.patch_probe()
        check_patch_outputs(
            self._network.run(inputs, list(expected)), expected, backend.precision, self._runner
        )

    def match(self, framing: Framing, references: References, source: NamedImage) -> Match:
        """Read one image, and search the bank for its patches. Raises ImageError."""
        frame, bank = read_frame(source, framing, references.size), references.bank
        return Match(self._search(frame.pixels, bank, bank.inputs), frame.region, frame.clipped)

    def learn(self, support: SupportSet, progress: bool) -> References:
        """Make a bank of the good examples' patches, and match each example as if it were not in the bank."""
        good, framing = support.of_class(str(support.normal)), support.example_framing
        sizes = [support.roi[2:]] if support.roi else [example.size for example in good]
        size = input_size(sizes, support.settings.resolution, self.layout)
        idle = support.of_class(support.idle)[:MAX_BACKDROPS] if support.idle else []
        backdrops = [read_frame(example, framing, size).pixels for example in idle]

        @lru_cache(min(MAX_HELD_OUT, MAX_CACHED_BYTES // (3 * math.prod(size))))
        def frame(row: int) -> Frame:
            return read_frame(good[row], framing, size)

        def pixels(view: View) -> np.ndarray:
            return view.of(frame(view.row), backdrops)

        # The examples of one part are held out together, and the first stands for them.
        owners = _first_of_each_part(support, frame)
        firsts = np.unique(owners)
        rows = firsts[:MAX_HELD_OUT].tolist()
        normalisation, any_angle = self._normalisation_and_pose(pixels, rows)
        inputs = Bank.empty(normalisation).inputs

        def patches(view: View) -> tuple[int, np.ndarray]:
            found = self._run(pixels(view), inputs, "patches")["patches"]
            if view.degrees:  # neighbours overlap, and there are many such views: every other patch will do
                return owners[view.row], found[np.indices(found.shape[:2]).sum(axis=0) % 2 == 0]
            return owners[view.row], found.reshape(-1, found.shape[2])

        views = _altered_views(rows, any_angle, MOVING_VIEWS if idle else MIN_DEGRADED_VIEWS)
        views += map(View, sorted(range(len(good)), key=lambda row: (owners[row] != row, owners[row])))
        each = map_on_threads(patches, views)
        found = progress_bar(each, total=len(views), description="Learning", enabled=progress)
        bank = Bank.of(normalisation, found, TURNED_BANK_SIZE if any_angle else BANK_SIZE)

        def held_out(tried: list[View]) -> Matches:
            def search(view: View) -> Matches:
                searched = bank.inputs_without(view.row) if len(firsts) > 1 else bank.inputs
                return self._search(pixels(view), bank, searched)

            return Matches.concatenate(map_on_threads(search, tried))

        if any_angle:  # an angle that the bank lacks is a harder test than a degraded copy
            originals = copies = held_out([View(row, UNSEEN_ANGLE) for row in rows])
        else:
            copies = held_out([View(row, seed=seed) for seed, row in enumerate(rows, len(views))])
            originals = held_out(list(map(View, rows))) if len(firsts) > 1 else copies
        return References(size, bank, np.array(rows), originals, copies)

    def _normalisation_and_pose(
        self, pixels: Callable[["View"], np.ndarray], rows: list[int]
    ) -> tuple[Normalisation, bool]:
        """The examples' normalisation, and whether they lie at any angle."""
        width = sum(self.layout.channels)
        inputs = Bank.empty(Normalisation(np.zeros(width), np.ones(width))).inputs

        def moments(view: View) -> np.ndarray:
            return self._run(pixels(view), inputs, "moments")["moments"]

        upright = np.stack(list(map_on_threads(moments, list(map(View, rows)))))
        normalisation = Normalisation.of(upright, self.layout.channels)
        if len(rows) == 1:
            return normalisation, False
        turns = [View(row, degrees) for row in rows[:ANGLE_CHECK_EXAMPLES] for degrees in CHECKED_ANGLES]
        means = np.stack([mean for mean, _ in map_on_threads(moments, turns)]) * normalisation.scales
        upright_means = upright[:, 0] * normalisation.scales
        return normalisation, lie_at_any_angle(upright_means, means.reshape(ANGLE_CHECK_EXAMPLES, -1, width))

    def _search(self, pixels: np.ndarray, bank: Bank, inputs: Mapping[str, np.ndarray]) -> Matches:
        return Matches.of(self._run(pixels, inputs, "distances", "descriptor", "moments"), bank)

    def _run(
        self, pixels: np.ndarray, inputs: Mapping[str, np.ndarray], *outputs: str
    ) -> dict[str, np.ndarray]:
        found = self._network.run({INPUT_NAME: np.ascontiguousarray(pixels[None]), **inputs}, outputs)
        if not all(np.isfinite(array).all() for array in found.values()):
            raise BackendError(
                f"{self._runner} gave patch features that are NaN or infinite: "
                "try --precision fp32, or export the bundle again"
            )
        return found


class View(NamedTuple):
    """A good example, perhaps turned or degraded."""

    row: int  # among the good examples
    degrees: float = 0
    seed: int | None = None  # of the degradation

    def of(self, frame: Frame, backdrops: Sequence[np.ndarray]) -> np.ndarray:
        pixels = turned(frame.pixels, self.degrees) if self.degrees else frame.pixels
        if self.seed is None:
            return pixels
        backdrop = backdrops[self.seed % len(backdrops)] if backdrops else None
        return degraded(pixels, (frame.region.width, frame.region.height), self.seed, backdrop)


def _altered_views(rows: list[int], any_angle: bool, min_degraded: int) -> list[View]:
    """Copies for the bank. Each example has its own angles, so together they cover the circle finely."""
    views = [View(rows[seed % len(rows)], seed=seed) for seed in range(max(len(rows), min_degraded))]
    turns = range(TURNED_VIEWS if any_angle else 0)
    return views + [View(rows[turn % len(rows)], 360 * (turn + 0.5) / TURNED_VIEWS) for turn in turns]


def _first_of_each_part(support: SupportSet, frame: Callable[[int], Frame]) -> np.ndarray:
    """For each good example, the row of the first one that shows the same part."""
    good = support.features[support.targets == support.classes.index(str(support.normal))]
    groups = duplicate_groups(good, np.zeros(len(good), np.intp), support.model.spread)
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    if len(firsts) >= MIN_GROUPS or sizes.max() <= MAX_COPIES:
        return firsts[groups]
    if not _is_same_part(*(frame(row).pixels for row in np.flatnonzero(groups == sizes.argmax())[:2])):
        return np.arange(len(good))
    log.warning(
        "The %d examples of %s seem to show one part, so the threshold is wide and faint defects will pass: "
        "add different parts, or use --calibrate",
        len(good),
        support.normal,
    )
    return np.zeros(len(good), np.intp)


def _is_same_part(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two frames differ only by noise. Plain parts look alike, but each has its own grain."""
    one, other = first.mean(axis=2), second.mean(axis=2)
    if np.mean((one - one.mean()) * (other - other.mean())) < SAME_PART_CORRELATION * one.std() * other.std():
        return False
    # A shared outline makes different parts correlate too. Averaging blocks removes noise, and leaves grain.
    change = np.asarray(Image.fromarray((one - other).astype(np.float32)).reduce(NOISE_BLOCK))
    return bool(np.quantile(np.abs(change - np.median(change)), 0.9) < MAX_SAME_PART_CHANGE)


def input_size(sizes: Sequence[Size], resolution: int, layout: PatchLayout) -> Size:
    """The size with the median aspect of `sizes` and about the area of a square of side `resolution`."""
    stretch = math.sqrt(np.median([width / height for width, height in sizes]))
    shortest = max(MIN_GRID * layout.stride, layout.multiple)
    stretch = min(max(stretch, shortest / resolution), resolution / shortest)
    width, height = (
        layout.multiple * round(resolution * ratio / layout.multiple) for ratio in (stretch, 1 / stretch)
    )
    return width, height


def read_frame(source: NamedImage, framing: Framing, size: Size) -> Frame:
    """Decode, crop and resize one image. Raises ImageError."""
    decoded = framing.read(source, size)
    with blaming(source.name):
        window = framing.window_for(decoded)
        pixels = decoded.samples(size, window)
    if pixels.shape[2] == 1 or (framing.form and framing.form.all_grey):
        pixels = np.asarray(to_image(pixels).convert("L").convert("RGB"))
    clipped = bool(window and window.hides(decoded.statistics))
    return Frame(pixels, decoded.region or Region(0, 0, *decoded.size), clipped)

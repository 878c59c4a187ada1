"""PatchEncoder: images through the patch graph, to a bank of good patches or to matches against one."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from edgefsl._util.parallel import map_on_threads
from edgefsl._util.progress import progress_bar
from edgefsl.backends.protocol import Backend
from edgefsl.bundle import INPUT_NAME, PATCHES, Bundle, PatchLayout, check_patch_outputs
from edgefsl.errors import BackendError, BundleError, ImageError
from edgefsl.images import Framing, NamedImage, Region, read_each
from edgefsl.images.arrays import to_image
from edgefsl.images.resize import Size
from edgefsl.images.sources import blaming
from edgefsl.images.views import degraded, turned
from edgefsl.solvers.inspection import DESCRIPTOR_ROWS, Matches, patch_score
from edgefsl.solvers.patches import BANK_SIZE, TURNED_BANK_SIZE, Bank, Normalisation, lie_at_any_angle

MAX_STUDIED = 32  # good examples that give altered views and the threshold; the rest give their patches only
MIN_DEGRADED_VIEWS, TURNED_VIEWS = 10, 80  # in all, shared among the examples
TRIAL_EXAMPLES, TRIAL_ANGLES = 2, range(45, 360, 45)
UNSEEN_ANGLE = 180  # it needs no filling at any aspect
MAX_CACHED_BYTES = 2**25
MOVING_VIEWS, MAX_BACKDROPS = 30, 3  # an idle class means that parts move, and are seldom quite in place
MIN_GRID = 4  # patches along a side


class Frame(NamedTuple):
    """An image that is ready for the patch graph."""

    pixels: np.ndarray  # (H, W, 3) uint8
    region: Region  # what it shows of its source
    clipped: bool  # a spot lay far outside the intensity window


class Match(NamedTuple):
    """What the search of a bank finds in one image."""

    distances: np.ndarray  # (h, w)
    descriptor: np.ndarray  # (DESCRIPTOR_ROWS, D)
    region: Region
    clipped: bool


def stacked(matches: Sequence[Match], bank: Bank) -> Matches:
    """The scores and descriptors of any number of images."""
    scores = [patch_score(match.distances) for match in matches]
    descriptors = np.array([match.descriptor for match in matches], np.float32)
    return Matches(np.array(scores, np.float32), descriptors.reshape(-1, DESCRIPTOR_ROWS, len(bank.centre)))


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

    def match(
        self,
        sources: Sequence[NamedImage],
        framing: Framing,
        size: Size,
        bank: Bank,
        progress: str | None = None,
    ) -> list[Match | ImageError]:
        """Read each image at `size`, and search `bank` for its patches."""

        def match_one(source: NamedImage) -> Match:
            return self._match(read_frame(source, framing, size), bank, bank.inputs)

        with read_each(sources, match_one, progress=progress) as results:
            return list(results)

    def learn(
        self,
        good: Sequence[Sequence[NamedImage]],
        idle: Sequence[NamedImage],
        framing: Framing,
        size: Size,
        progress: bool,
    ) -> tuple[Bank, Matches, Matches]:
        """A bank of the good examples' patches, and their matches as `InspectionHead` takes them.

        `good` holds groups of near-duplicates. Each group is held out whole, and scored by its first image.
        """
        images = [group[0] for group in good] + [image for group in good for image in group[1:]]
        owners = [*range(len(good)), *(index for index, group in enumerate(good) for _ in group[1:])]

        @lru_cache(min(MAX_STUDIED, MAX_CACHED_BYTES // (3 * math.prod(size))))
        def frame(index: int) -> Frame:
            return read_frame(images[index], framing, size)

        backdrops = [read_frame(image, framing, size).pixels for image in idle[:MAX_BACKDROPS]]
        studied = range(min(len(good), MAX_STUDIED))
        normalisation, any_angle = self._study(frame, studied)
        inputs = Bank.empty(normalisation).inputs

        def patches(view: View) -> tuple[int, np.ndarray]:
            found = self._run(view.of(frame(view.example), backdrops).pixels, inputs, "patches")["patches"]
            if view.degrees:  # neighbours overlap, and there are many such views: every other patch will do
                return owners[view.example], found[np.indices(found.shape[:2]).sum(axis=0) % 2 == 0]
            return owners[view.example], found.reshape(-1, found.shape[2])

        views = _views(len(images), len(studied), any_angle, MOVING_VIEWS if idle else MIN_DEGRADED_VIEWS)
        found = progress_bar(
            map_on_threads(patches, views), total=len(views), description="Learning", enabled=progress
        )
        bank = Bank.of(normalisation, found, TURNED_BANK_SIZE if any_angle else BANK_SIZE)

        def held_out(tried: list[View]) -> Matches:
            def match(view: View) -> Match:
                searched = bank.inputs_without(view.example) if len(good) > 1 else bank.inputs
                return self._match(view.of(frame(view.example), backdrops), bank, searched)

            return stacked(list(map_on_threads(match, tried)), bank)

        if any_angle:  # an angle that the bank lacks is a harder trial than a degraded copy
            originals = copies = held_out([View(index, UNSEEN_ANGLE) for index in studied])
        else:
            copies = held_out([View(index, seed=len(views) + index) for index in studied])
            originals = held_out(list(map(View, studied))) if len(good) > 1 else copies
        return bank, originals, copies

    def _study(self, frame: Callable[[int], Frame], examples: range) -> tuple[Normalisation, bool]:
        """The examples' normalisation, and whether they lie at any angle."""
        width = sum(self.layout.channels)
        inputs = Bank.empty(Normalisation(np.zeros(width), np.ones(width))).inputs

        def moments(view: View) -> np.ndarray:
            return self._run(view.of(frame(view.example)).pixels, inputs, "moments")["moments"]

        upright = np.stack(list(map_on_threads(moments, list(map(View, examples)))))
        normalisation = Normalisation.of(upright, self.layout.channels)
        if len(examples) == 1:
            return normalisation, False
        trials = [View(index, degrees) for index in range(TRIAL_EXAMPLES) for degrees in TRIAL_ANGLES]
        means = np.stack([found[0] for found in map_on_threads(moments, trials)]).reshape(
            TRIAL_EXAMPLES, -1, width
        )
        return normalisation, lie_at_any_angle(
            upright[:, 0] * normalisation.scales, means * normalisation.scales
        )

    def _match(self, frame: Frame, bank: Bank, inputs: Mapping[str, np.ndarray]) -> Match:
        found = self._run(frame.pixels, inputs, "distances", "descriptor", "moments")
        mean, square = found["moments"]
        overall = np.stack([mean, np.sqrt(np.maximum(square - mean**2, 0))]) * bank.scales
        return Match(
            found["distances"], np.concatenate([found["descriptor"], overall]), frame.region, frame.clipped
        )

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

    example: int
    degrees: float = 0
    seed: int | None = None  # of the degradation

    def of(self, frame: Frame, backdrops: Sequence[np.ndarray] = ()) -> Frame:
        pixels = turned(frame.pixels, self.degrees) if self.degrees else frame.pixels
        if self.seed is not None:
            backdrop = backdrops[self.seed % len(backdrops)] if backdrops else None
            pixels = degraded(pixels, (frame.region.width, frame.region.height), self.seed, backdrop)
        return frame._replace(pixels=pixels)


def _views(examples: int, studied: int, any_angle: bool, min_degraded: int) -> list[View]:
    """What goes into the bank. Each example has its own angles, so together they cover the circle finely."""
    views = [View(seed % studied, seed=seed) for seed in range(max(studied, min_degraded))]
    if any_angle:
        views += [View(turn % studied, 360 * (turn + 0.5) / TURNED_VIEWS) for turn in range(TURNED_VIEWS)]
    return views + [View(index) for index in range(examples)]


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

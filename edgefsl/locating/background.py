"""Background: how unlike the empty scene each patch of a frame is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from edgefsl._util.parallel import map_on_threads
from edgefsl.backends.patch_graph import PatchEncoder
from edgefsl.images.resize import Size
from edgefsl.inspection.bank import SEARCH_COMPONENTS, Bank, Normalisation
from edgefsl.locating.variations import PROBE_PLACES, varied, with_probes

BANK_SIZE = 1024
GAINS = np.geomspace(0.4, 1.7, 12)  # of the altered copies in the bank
TRIAL_GAINS = np.geomspace(0.45, 1.6, 4)  # of those that set the threshold
NUISANCE_COMPONENTS = 64
NUISANCE_FLOOR = 2  # times the mean variance; a direction that varies less keeps nearly its full weight
THRESHOLD_SHARE = 0.42  # of the way from an empty frame's highest distance to a probe's
MARKER = 2.0**14  # far above any feature, and within half precision


@dataclass(frozen=True, eq=False)
class Background:
    """Patches of the empty scene, and the distance from them at which a patch belongs to an object."""

    bank: Bank
    nuisance: np.ndarray  # (D, NUISANCE_COMPONENTS) the directions in which light and shake move a patch
    threshold: float

    @classmethod
    def learn(
        cls,
        graph: PatchEncoder,
        pixels: Callable[[int], np.ndarray],
        count: int,
        typical: Sequence[np.ndarray],
    ) -> "Background":
        """From `count` empty frames, each given by `pixels`, and altered copies of the `typical` ones."""

        def copies(gains: np.ndarray, first_seed: int) -> list[np.ndarray]:
            return [varied(typical[i % len(typical)], gain, first_seed + i) for i, gain in enumerate(gains)]

        def features_of(images: Sequence[np.ndarray]) -> np.ndarray:
            return np.stack(list(map_on_threads(lambda image: raw_features(graph, image), images)))

        altered = features_of(copies(GAINS, 0))
        moments = np.stack([altered.mean(axis=(1, 2)), np.square(altered).mean(axis=(1, 2))], axis=1)
        normalisation = Normalisation.of(moments, graph.layout.channels)
        nuisance = _nuisance_directions(_unit(altered * normalisation.scales))

        def views() -> Iterator[tuple[int, np.ndarray]]:
            plain = map_on_threads(lambda row: raw_features(graph, pixels(row)), range(count))
            for source in (plain, altered):
                yield from ((0, _patches(raw, normalisation.scales, nuisance)) for raw in source)

        unscaled = cls(Bank.of(normalisation, views(), BANK_SIZE), nuisance, 1)
        trials = copies(TRIAL_GAINS, len(GAINS))
        empty = np.median([unscaled.heat(graph, image).max() for image in trials])
        probed = [unscaled.heat(graph, with_probes(typical[0], seed)) for seed in range(2)]
        probe = np.median([_peak_at(heat, place) for heat in probed for place in PROBE_PLACES])
        return replace(unscaled, threshold=float(empty + THRESHOLD_SHARE * (probe - empty)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Background":
        bank, nuisance, threshold = Bank.from_arrays(arrays), arrays["nuisance"], arrays["threshold"].item()
        if nuisance.shape[:-1] != bank.scales.shape or not 0 < threshold < np.inf:
            raise ValueError("its model of the empty scene is damaged")
        return cls(bank, nuisance, threshold)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {**self.bank.to_arrays(), "nuisance": self.nuisance, "threshold": np.array([self.threshold])}

    def heat(self, graph: PatchEncoder, pixels: np.ndarray) -> np.ndarray:
        """Each patch's squared distance from the nearest empty one, (h, w), in units of the threshold."""
        raw, bank = raw_features(graph, pixels), self.bank.inputs
        patches = _patches(raw, bank["scales"], self.nuisance)
        scores = patches @ bank["basis"] @ bank["keys"]
        scores -= bank["offsets"]
        patches -= bank["bank"][scores.argmax(axis=1)]
        return np.einsum("pd,pd->p", patches, patches).reshape(raw.shape[:2]) / np.float32(self.threshold)


def activate(graph: PatchEncoder, size: Size) -> None:
    """Build what the graph needs to give `raw_features` for images of `size`."""
    graph.activate(size, _graph_inputs(sum(graph.layout.channels)))


def raw_features(graph: PatchEncoder, pixels: np.ndarray) -> np.ndarray:
    """The backbone's patch features, (h, w, D), with the first channel given up.

    The graph subtracts the image's mean feature, so a large object would change every patch of the ground.
    It also scales patches to unit length. `_graph_inputs` holds the first channel at 1, which undoes both.
    """
    found = graph.run(pixels, _graph_inputs(sum(graph.layout.channels)), "patches", "moments")
    features = found["patches"] / found["patches"][..., :1]
    features += found["moments"][0]
    features[..., 0] = 0
    return features


@cache
def _graph_inputs(width: int) -> dict[str, np.ndarray]:
    """The inputs of `raw_features`, with the smallest bank that the graph takes."""
    centre, scales = np.zeros(width), np.ones(width)
    centre[0], scales[0] = MARKER, 1 / MARKER
    return Bank(
        centre, scales, np.zeros((width, SEARCH_COMPONENTS)), np.zeros((16, width)), np.zeros(16)
    ).inputs


def _unit(features: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...d,...d->...", features, features))
    return features / np.maximum(lengths, 1e-12)[..., None]


def _patches(raw: np.ndarray, scales: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    """Features (h, w, D) as the bank holds them, (P, D): of unit length, and then whitened."""
    patches = _unit(raw.reshape(-1, len(scales)) * scales)
    patches -= patches @ nuisance @ nuisance.T
    return patches


def _nuisance_directions(views: np.ndarray) -> np.ndarray:
    """N such that x - x N Nᵀ whitens the main ways in which a place varies among `views` (V, h, w, D)."""
    changes = (views - views.mean(axis=0)).reshape(-1, views.shape[-1])
    variances, directions = np.linalg.eigh(changes.T @ changes)
    kept = (1 + variances.clip(0) / (NUISANCE_FLOOR * variances.mean() + 1e-12)) ** -0.5
    return np.ascontiguousarray((directions * np.sqrt(1 - kept))[:, -NUISANCE_COMPONENTS:], np.float32)


def _peak_at(heat: np.ndarray, place: tuple[float, float]) -> float:
    column, row = np.multiply(place, heat.shape[::-1]).astype(int)
    return float(heat[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max())

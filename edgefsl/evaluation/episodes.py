"""Seeded few-shot tasks, drawn from labelled images."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgefsl._util.choices import check_choice
from edgefsl.errors import InputError
from edgefsl.evaluation import MIXES

USUAL_QUERIES = 15  # of each class; the uneven mixes are scaled by `queries` over this
IMAGES_PER_DRAW = 2**16
MAX_ANSWERS = 2 * 10**8  # episodes × queries; each answer is kept, in five bytes


class Mix(NamedTuple):
    """How many of an episode's queries come from each class."""

    counts: np.ndarray  # (K,) the queries of each class; for a random mix, their even share
    concentration: float | None = None  # of the Dirichlet distribution that a random mix draws from

    @classmethod
    def named(cls, name: str, ways: int, queries: int) -> "Mix":
        def scaled(count: int) -> int:
            return max(1, round(count * queries / USUAL_QUERIES))

        def leading(*counts: int, rest: int = 0) -> np.ndarray:
            return np.array([*counts, *[rest] * (ways - len(counts))])

        def shared(total: int) -> np.ndarray:
            return np.bincount(np.arange(total) % ways, minlength=ways)

        return {
            "balanced": cls(leading(rest=queries)),
            "dirichlet": cls(leading(rest=queries), 2.0),
            "skewed": cls(shared(scaled(50)), 0.5),
            "two-classes": cls(leading(scaled(20), scaled(20))),
            "one-class": cls(leading(scaled(40))),
            "rare": cls(leading(scaled(46), rest=1)),
            "few": cls(shared(5), 1e6),  # so concentrated that each query's class is as good as uniform
            "single": cls(leading(1)),
        }[name]

    def draw(self, room: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Query counts (B, K), each at most `room` (B, K). A class's excess goes to the others."""
        if self.concentration is None:
            return np.broadcast_to(self.counts, room.shape)
        shares = random.dirichlet(np.full(len(self.counts), self.concentration), len(room)) + 1e-9
        counts = np.zeros_like(room)
        while (missing := self.counts.sum() - counts.sum(axis=1)).any():
            open_shares = shares * ((counts < room) | (missing == 0)[:, None])
            extra = random.multinomial(missing, open_shares / open_shares.sum(axis=1, keepdims=True))
            counts = np.minimum(counts + extra, room)
        return counts


@dataclass(frozen=True)
class Protocol:
    """How to draw episodes: `ways` classes with `shots` examples each, and `queries` each if balanced."""

    ways: int = 5
    shots: int = 1
    queries: int = USUAL_QUERIES
    mix: str = "balanced"
    episodes: int = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        for name, minimum in {"ways": 2, "shots": 1, "queries": 1, "episodes": 2, "seed": 0}.items():
            if getattr(self, name) < minimum:
                raise InputError(f"{name} must be at least {minimum}, not {getattr(self, name)}")
        check_choice("mix", self.mix, MIXES)
        if self.episodes * self.ways * self.queries > MAX_ANSWERS:
            raise InputError(f"episodes × ways × queries may be at most {MAX_ANSWERS:,}")

    def __str__(self) -> str:
        return f"{self.ways}-way {self.shots}-shot, {self.mix}"

    @property
    def query_mix(self) -> Mix:
        return Mix.named(self.mix, self.ways, self.queries)

    @property
    def batch_starts(self) -> range:
        images = self.ways * self.shots + int(self.query_mix.counts.sum())
        return range(0, self.episodes, max(1, IMAGES_PER_DRAW // images))

    def check(self, sizes: Mapping[str, int]) -> None:
        """Raise unless classes of these `sizes` can fill every episode."""
        if len(sizes) < self.ways:
            raise InputError(f"{self.ways}-way episodes need {self.ways} classes, and there are {len(sizes)}")
        queries = int(self.query_mix.counts.max())
        small = sorted((size, name) for name, size in sizes.items() if size < self.shots + queries)
        if small:
            size, name = small[0]
            raise InputError(
                f"class {name} has {size} images, and a {self.mix} episode needs {self.shots + queries} "
                f"({self.shots} for shots, {queries} for queries)"
                + (f"; {len(small)} classes are too small" if len(small) > 1 else "")
            )


class Episodes(NamedTuple):
    """A batch of B tasks of K classes."""

    indices: np.ndarray  # (B, N) images: S examples, then Q queries, all different
    targets: np.ndarray  # (S,) the examples' classes, from 0 to K - 1
    truth: np.ndarray  # (B, Q) the queries' classes, likewise
    classes: np.ndarray  # (B, K) which of the data's classes those are


def draw_episodes(labels: np.ndarray, protocol: Protocol) -> Iterator[Episodes]:
    """The protocol's episodes, from images of class `labels` (M,), which cover 0 to C - 1."""
    sizes = np.bincount(labels)
    protocol.check({str(label): size for label, size in enumerate(sizes)})
    by_class, starts = labels.argsort(kind="stable"), sizes.cumsum() - sizes
    random = np.random.default_rng(protocol.seed)
    ways, shots, mix = protocol.ways, protocol.shots, protocol.query_mix
    for done in protocol.batch_starts:
        batch = min(protocol.batch_starts.step, protocol.episodes - done)
        classes = _sample(np.full(batch, len(sizes)), np.full(batch, ways), random)
        counts = mix.draw(sizes[classes] - shots, random)
        places = _sample(sizes[classes], shots + counts, random)
        images = by_class[starts[classes][..., None] + places]
        asked = np.arange(places.shape[-1] - shots) < counts[..., None]
        support, queries = images[..., :shots], images[..., shots:][asked]
        indices = np.concatenate([support.reshape(batch, -1), queries.reshape(batch, -1)], axis=1)
        truth = asked.nonzero()[1].reshape(batch, -1)
        yield Episodes(indices, np.repeat(np.arange(ways), shots), truth, classes)


def _sample(sizes: np.ndarray, counts: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each entry, `count` different numbers under `size`, in random order; then zeros, as padding.

    Floyd's algorithm, whose cost does not grow with the sizes.
    """
    chosen = np.zeros((counts.max(), *sizes.shape), np.intp)
    for step in range(len(chosen)):
        top = sizes - counts + step
        pick = (random.random(sizes.shape) * (top + 1)).astype(np.intp)
        chosen[step] = np.where((chosen[:step] == pick).any(axis=0), top, pick) * (step < counts)
    chosen = np.moveaxis(chosen, 0, -1)
    keys = random.random(chosen.shape) + (np.arange(chosen.shape[-1]) >= counts[..., None])
    return np.take_along_axis(chosen, keys.argsort(axis=-1), axis=-1)

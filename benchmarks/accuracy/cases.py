"""The situations in which the default solver is compared with nearest prototype."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.accuracy.pools import CLIPS, FRAMES, Pool
from edgefsl.evaluation import MIXES
from edgefsl.evaluation.episodes import Episodes, Protocol, draw_episodes
from edgefsl.evaluation.metrics import recall_weights


@dataclass(frozen=True)
class Case:
    group: str
    shots: tuple[int, ...]  # of each class; a last class with none is the unknown objects'
    mix: str
    queries: int = 15
    frames: bool = False  # each query is a clip of near-duplicates

    def __str__(self) -> str:
        equal = len(set(self.shots)) == 1
        shots = f"{len(self.shots)}-way {self.shots[0]}-shot" if equal else f"shots {self.shots}"
        return (
            f"{shots} {self.mix}"
            + (f" ×{self.queries}/15" if self.queries != 15 else "")
            + " frames" * self.frames
        )

    def draw(self, pool: Pool, episodes: int, seed: int) -> Iterator[Episodes]:
        """Episodes from the classes that are large enough; none if they are too few."""
        episodes *= 5 if self.mix in ("few", "single") and not self.frames else 1  # they hold so few answers
        protocol = Protocol(len(self.shots), max(self.shots), self.queries, self.mix, episodes, seed)
        fit = np.flatnonzero(np.bincount(pool.labels) >= protocol.shots + protocol.query_mix.counts.max())
        if len(fit) < protocol.ways:
            return
        rows = np.flatnonzero(np.isin(pool.labels, fit))
        for drawn in draw_episodes(fit.searchsorted(pool.labels[rows]), protocol):
            batch = drawn._replace(indices=rows[drawn.indices], classes=fit[drawn.classes])
            yield with_shots(_as_clips(batch, pool) if self.frames else batch, self.shots)

    def measures(self, truth: np.ndarray) -> dict[str, np.ndarray]:
        """The weight (B, Q) of each answer in each figure that is reported."""
        chosen = {"accuracy": truth < np.count_nonzero(self.shots)}
        if self.mix == "rare":
            chosen["rare recall"] = chosen["accuracy"] & (truth > 0)
        if self.unequal and self.mix in ("balanced", "rare"):
            chosen["small recall"] = np.array(self.shots)[truth] == min(self.shots)
        weights = {name: mask / mask.sum(axis=1, keepdims=True) for name, mask in chosen.items()}
        if self.mix in ("dirichlet", "skewed", "rare") and all(self.shots):
            weights["recall"] = recall_weights(truth)
        return weights

    @property
    def unequal(self) -> bool:
        return len(set(self.shots) - {0}) > 1


def with_shots(episodes: Episodes, shots: tuple[int, ...]) -> Episodes:
    """The same episodes with only the first `shots` examples of each class."""
    targets = episodes.targets
    kept = np.arange(len(targets)) - targets.searchsorted(targets) < np.array(shots)[targets]
    columns = np.concatenate([kept, np.ones(episodes.truth.shape[1], bool)])
    classes = episodes.classes[:, : np.count_nonzero(shots)]
    return Episodes(episodes.indices[:, columns], targets[kept], episodes.truth, classes)


def _as_clips(episodes: Episodes, pool: Pool) -> Episodes:
    classes = np.take_along_axis(episodes.classes, episodes.truth, axis=1)
    frames = pool.clips()[classes, np.arange(classes.shape[1]) % CLIPS].reshape(len(classes), -1)
    indices = np.concatenate([episodes.indices[:, : len(episodes.targets)], frames], axis=1)
    return episodes._replace(indices=indices, truth=episodes.truth.repeat(FRAMES, axis=1))


def _cases(group: str, shots: list[tuple[int, ...]], *mixes: str, queries: int = 15) -> list[Case]:
    return [Case(group, each, mix, queries) for each in shots for mix in mixes]


UNEVEN = ("balanced", "skewed", "two-classes", "one-class", "rare")
FIVE_WAY = _cases("5 ways", [(1,) * 5, (5,) * 5], *MIXES)
USUAL = [
    *FIVE_WAY,
    *_cases("2 and 3 shots", [(2,) * 5, (3,) * 5], "dirichlet", "rare"),
    *_cases("small folders", [(1,) * 5, (5,) * 5], "balanced", "one-class", "rare", queries=4),
    *_cases("2 ways", [(1, 1), (5, 5)], "balanced", "skewed", "one-class", "rare"),
    *_cases("10 ways", [(1,) * 10, (5,) * 10], *UNEVEN, queries=10),
    *_cases("20 and 50 shots", [(20,) * 5], "skewed", "rare", queries=10),
    *_cases("20 and 50 shots", [(50,) * 3], "balanced", "one-class", queries=5),
    *_cases("unequal shots", [(30, 1), (20, 3), (30, 30, 1, 1, 1)], "balanced", "rare", queries=10),
    *(replace(case, frames=True) for case in _cases("video frames", [(1,) * 5, (5,) * 5], "few")),
    *(
        replace(case, frames=True)
        for case in _cases("video frames", [(1,) * 5], "one-class", "dirichlet", queries=2)
    ),
    *_cases("unknown objects", [(1,) * 5 + (0,), (5,) * 5 + (0,)], "balanced"),
]
LARGE = [
    *_cases("100 ways", [(1,) * 100, (5,) * 100], *UNEVEN, queries=3),
    *_cases("1,000 queries", [(1,) * 5, (5,) * 5], "balanced", "dirichlet", queries=200),
    *_cases("1,000 queries", [(1,) * 5, (5,) * 5], "skewed", queries=300),
    *_cases("1,000 queries", [(1,) * 5, (5,) * 5], "two-classes", queries=375),
    *_cases("1,000 queries", [(1,) * 5, (5,) * 5], "one-class", "rare", queries=180),
]

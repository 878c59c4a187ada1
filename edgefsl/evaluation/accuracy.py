"""How well solvers do on episodes drawn from labelled features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgefsl._util.progress import progress_bar
from edgefsl.evaluation.episodes import Protocol, draw_episodes
from edgefsl.evaluation.metrics import Scores, Tally
from edgefsl.evaluation.solving import EpisodeSolver
from edgefsl.solvers import Kernel, SolverOptions


@dataclass(frozen=True)
class Result:
    protocol: Protocol
    options: SolverOptions
    scores: Scores


def evaluate(
    features: np.ndarray,
    labels: np.ndarray,
    protocols: Sequence[Protocol],
    solvers: Sequence[SolverOptions],
    *,
    kernel: Kernel | None = None,
    progress: bool = False,
) -> Iterator[Result]:
    """Score each solver on the same episodes of each protocol.

    Args:
        features: Float32 rows (M, D) of unit length.
        labels: Their classes (M,), which cover 0 to C - 1.
        protocols: How to draw the episodes.
        solvers: The solvers to compare.
        kernel: An accelerator, which solves the episodes that it takes.
        progress: Show a progress bar on stderr.
    """
    solver = EpisodeSolver(features, kernel)
    for protocol in protocols:
        tallies = [Tally(int(labels.max()) + 1) for _ in solvers]
        description = f"{protocol.ways}-way {protocol.shots}-shot, {protocol.mix}"
        batches, total = draw_episodes(labels, protocol), len(protocol.batch_starts)
        for episodes in progress_bar(batches, total=total, description=description, enabled=progress):
            for options, tally in zip(solvers, tallies, strict=True):
                tally.add(episodes, solver.solve(episodes, options, protocol.episodes))
        for options, tally in zip(solvers, tallies, strict=True):
            yield Result(protocol, options, tally.scores())

"""How well solvers do on episodes that are drawn from labelled images."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgefsl._util.files import StrPath, file_checksum
from edgefsl._util.progress import progress_bar
from edgefsl._util.text import printable
from edgefsl.encoder import Encoder
from edgefsl.errors import ImageError
from edgefsl.evaluation.episodes import Protocol, draw_episodes
from edgefsl.evaluation.metrics import AccuracyScores, Tally
from edgefsl.evaluation.solving import EpisodeSolver
from edgefsl.images import Framing, as_sources, shared_window
from edgefsl.images.datasets import Classes, flatten
from edgefsl.reporting.plots import figure
from edgefsl.solvers import Kernel, SolverOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ProtocolResult:
    protocol: Protocol
    options: SolverOptions
    scores: AccuracyScores

    @property
    def solver_name(self) -> str:
        uniform = " (uniform)" if self.options.prior == "uniform" else ""
        return self.options.solver + uniform + (" (plain loss)" if self.options.plain_loss else "")

    def record(self) -> dict[str, Any]:
        """One flat row. Shares run from 0 to 1, and an interval is half the width of the 95% one."""
        scores, options = self.scores, self.options
        return asdict(self.protocol) | {
            "solver": options.solver,
            "prior": options.prior if options.takes_prior else None,
            "iterations": options.steps,
            "plain_loss": options.plain_loss,
            "accuracy": round(scores.accuracy.mean, 5),
            "accuracy_interval": round(scores.accuracy.interval, 5),
            "recall": round(scores.recall.mean, 5),
            "recall_interval": round(scores.recall.interval, 5),
            "calibration_error": round(scores.calibration_error, 5),
            "confident_accuracy": round(scores.confident_accuracy, 5),
        }


def without_copies(classes: Classes) -> dict[str, list[Path]]:
    """Keep one of each class's identical files: a copy of an example would be no test of it."""
    kept = {name: list({_checksum(path): path for path in paths}.values()) for name, paths in classes.items()}
    if copies := sum(map(len, classes.values())) - sum(map(len, kept.values())):
        log.warning("Leaving out %d files that are copies of others in their class", copies)
    return kept


def embed_classes(
    encoder: Encoder, classes: Classes, progress: bool
) -> tuple[np.ndarray, np.ndarray, list[ImageError]]:
    """The features (M, D) and class numbers (M,) of the readable images, and the errors of the others."""
    paths, labels = flatten(classes)
    sources = as_sources(paths)
    framing = Framing(window=shared_window(sources, Framing()))
    encoding = encoder.encode(sources, framing, keep_going=True, progress=progress)
    return encoding.features.pooled, labels[encoding.indices], list(encoding.errors.values())


def evaluate(
    features: np.ndarray,
    labels: np.ndarray,
    protocols: Sequence[Protocol],
    solvers: Sequence[SolverOptions],
    *,
    kernel: Kernel | None = None,
    progress: bool = False,
) -> Iterator[ProtocolResult]:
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
        batches, total = draw_episodes(labels, protocol), len(protocol.batch_starts)
        for episodes in progress_bar(batches, total=total, description=str(protocol), enabled=progress):
            for options, tally in zip(solvers, tallies, strict=True):
                tally.add(episodes, solver.solve(episodes, options, protocol.episodes))
        for options, tally in zip(solvers, tallies, strict=True):
            yield ProtocolResult(protocol, options, tally.scores())


def plot_by_shots(results: Sequence[tuple[str, ProtocolResult]], path: StrPath) -> None:
    """Save a plot of (model, result) pairs, with a line for each model, solver, mix and number of ways."""
    lines = defaultdict(list)
    for model, result in results:
        protocol = result.protocol
        name = f"{printable(model)}, {result.solver_name}, {protocol.ways}-way {protocol.mix}"
        lines[name].append((protocol.shots, *(100 * np.array(result.scores.accuracy))))
    with figure(path, figsize=(7, 4.5 + 0.2 * len(lines))) as drawing:
        axes = drawing.subplots()
        for points in lines.values():
            axes.errorbar(*np.transpose(sorted(points)), marker="o", capsize=3)
        shots = sorted({result.protocol.shots for _, result in results})
        axes.set(xscale="log", xlabel="examples a class", ylabel="accuracy, %")
        axes.set_xticks(shots, map(str, shots))
        axes.minorticks_off()
        axes.grid(alpha=0.3)
        drawing.legend(list(lines), loc="outside lower center", frameon=False)


def _checksum(path: Path) -> bytes | Path:
    try:
        return file_checksum(path)
    except OSError:
        return path  # the encoder names the fault

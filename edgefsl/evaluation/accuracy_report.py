"""`evaluate`'s results as records and as images."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TextIO

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl._util.text import printable, spreadsheet_cell
from edgefsl.evaluation.accuracy import Result
from edgefsl.reporting.plots import figure
from edgefsl.solvers import SolverOptions

MAX_NAMED_CLASSES, MAX_NUMBERED_CLASSES, LONGEST_NAME = 60, 20, 30


def solver_name(options: SolverOptions) -> str:
    return options.solver + " (uniform)" * (options.prior == "uniform") + " (plain loss)" * options.plain_loss


def record(model: str, result: Result) -> dict[str, Any]:
    """One flat row. Shares run from 0 to 1, and an interval is half the width of the 95% one."""
    scores, options = result.scores, result.options
    shares = {
        "accuracy": scores.accuracy.mean,
        "accuracy_interval": scores.accuracy.interval,
        "recall": scores.recall.mean,
        "recall_interval": scores.recall.interval,
        "calibration_error": scores.calibration_error,
        "confident_accuracy": scores.confident_accuracy,
    }
    return {
        "model": model,
        **asdict(result.protocol),
        "solver": options.solver,
        "prior": options.prior if options.takes_prior else None,
        "iterations": options.steps,
        "plain_loss": options.plain_loss,
        **{name: round(share, 5) for name, share in shares.items()},
    }


def plot_by_shots(results: Sequence[tuple[str, Result]], path: StrPath) -> None:
    """A line for each model, solver, mix and number of ways."""
    lines = defaultdict(list)
    for model, result in results:
        protocol = result.protocol
        name = f"{printable(model)}, {solver_name(result.options)}, {protocol.ways}-way {protocol.mix}"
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


def write_confusion(result: Result, names: Sequence[str], stream: TextIO) -> None:
    """Counts: a row for each true class, a column for each answer."""
    cells = [spreadsheet_cell(name) for name in names]
    rows = ([cell, *counts] for cell, counts in zip(cells, result.scores.confusion, strict=True))
    csv.writer(stream, lineterminator="\n").writerows([["true class", *cells], *rows])


def plot_confusion(result: Result, names: Sequence[str], path: StrPath) -> None:
    counts, protocol = result.scores.confusion, result.protocol
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = 4 + 0.25 * min(len(names), MAX_NAMED_CLASSES)
    with figure(path, figsize=(side + 1, side)) as drawing:
        axes = drawing.subplots()
        drawing.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=100), label="% of the true class")
        title = f"{solver_name(result.options)}, {protocol.ways}-way {protocol.shots}-shot, {protocol.mix}"
        axes.set(title=title, xlabel="answer", ylabel="true class")
        if len(names) <= MAX_NAMED_CLASSES:
            shown = [printable(name)[:LONGEST_NAME] for name in names]
            axes.set_xticks(range(len(names)), shown, rotation=90)
            axes.set_yticks(range(len(names)), shown)
        if len(names) <= MAX_NUMBERED_CLASSES:
            for row, column in np.argwhere(shares >= 0.5):
                share = shares[row, column]
                colour = "white" if share > 50 else "black"
                axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour, size=8)

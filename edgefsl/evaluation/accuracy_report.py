"""`evaluate`'s results as records and as a plot."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl._util.text import printable
from edgefsl.evaluation.accuracy import Result
from edgefsl.reporting.plots import figure
from edgefsl.solvers import SolverOptions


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

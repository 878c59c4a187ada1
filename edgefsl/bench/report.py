"""What `bench` writes: the figures with the machine that gave them, and the paper's stacked bar chart."""

import platform
import re
import resource
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl._util.parallel import core_count
from edgefsl.backends.cuda.device import open_gpu
from edgefsl.bench.latency import STAGES, Latency
from edgefsl.bench.tasks import QUERIES_PER_CLASS, SHOTS, WAYS
from edgefsl.errors import BackendError
from edgefsl.jetson.board import find_board
from edgefsl.reporting.plots import figure

PROTOCOL = {"ways": WAYS, "shots": SHOTS, "queries": QUERIES_PER_CLASS}


def make_report(results: Sequence[Latency], *, runs: int, warmup: int) -> dict[str, Any]:
    """The fields of `bench --format json`, for `results` that were timed with these numbers of runs."""
    board = find_board()
    hardware = f"{core_count()} cores of {board.name if board else _processor()}"
    versions = {name: version(name) for name in ("edgefsl", "numpy")}
    versions |= {"python": platform.python_version(), "system": platform.platform()}
    if any(result.backend != "cpu" for result in results):
        with suppress(BackendError):  # ONNX Runtime can reach the GPU where pycuda is missing
            gpu = open_gpu()
            hardware = f"{gpu.description}, with {hardware}"
            versions["cuda driver"] = gpu.driver_version
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "hardware": hardware,
        "board": board,
        "versions": versions,
        "protocol": PROTOCOL | {"runs": runs, "warmup": warmup},
        "results": results,
        "speedup": results[0].mean_ms / results[-1].mean_ms if len(results) > 1 else None,
        "peak_memory_mb": peak / 1e6,
    }


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.machine()


def plot_latency(results: Sequence[Latency], hardware: str, path: StrPath) -> None:
    """Save a bar for each result, split into its stages."""
    places = range(len(results))
    with figure(path, figsize=(8, 1.9 + 0.6 * len(results))) as drawing:
        axes = drawing.subplots()
        ends = np.zeros(len(results))
        for stage, field in STAGES.items():
            widths = [getattr(result, field) for result in results]
            bars = axes.barh(places, widths, 0.6, left=ends, label=stage)
            ends += widths
        axes.bar_label(bars, [f"{result.mean_ms:.2f} ms" for result in results], padding=4)
        axes.set_yticks(places, [f"{result.model}\n{result.iterations} iterations" for result in results])
        axes.set(xlabel="milliseconds a task of 100 images", xlim=(0, 1.18 * ends.max()))
        axes.invert_yaxis()
        axes.set_title(f"{hardware}\n{results[-1].runtime}", fontsize="medium")
        drawing.legend(loc="outside lower center", ncols=len(STAGES), frameon=False)

"""Figures that are saved whole, with no display."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from edgefsl._util.files import StrPath, atomic_write, check_output
from edgefsl._util.kinds import Kind
from edgefsl._util.text import printable
from edgefsl.errors import EdgeFSLError, InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf", "jpg")
MAX_NAMED_CLASSES, MAX_NUMBERED_CLASSES, MAX_NAME_LENGTH = 60, 20, 30


def check_plot(path: StrPath) -> str:
    """Return the file's format, or raise. Call it before long work whose result is to be plotted."""
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise EdgeFSLError('plots need the plot extra: pip install ".[plot]" in the checkout') from error
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in FORMATS:
        raise InputError(f"{path}: a plot's name must end in one of .{', .'.join(FORMATS)}")
    check_output(path, Kind.PLOT)
    return extension


@contextmanager
def figure(path: StrPath, **options: Any) -> Iterator["Figure"]:
    """Yield a matplotlib figure, built with `options`, and save it to `path` afterwards."""
    extension = check_plot(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):  # a class may have dollar signs in its name
        drawing = Figure(**{"layout": "constrained", "dpi": 130, **options})
        yield drawing
        with atomic_write(path, Kind.PLOT) as stream:
            drawing.savefig(stream, format=extension)


def plot_confusion(
    counts: np.ndarray, truths: Sequence[str], answers: Sequence[str], title: str, path: StrPath
) -> None:
    """The share of each true class (a row) that got each answer (a column)."""
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    classes = max(counts.shape)
    side = 4 + 0.25 * min(classes, MAX_NAMED_CLASSES)
    with figure(path, figsize=(side + 1, side)) as drawing:
        axes = drawing.subplots()
        drawing.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=100), label="% of the true class")
        axes.set(title=printable(title), xlabel="answer", ylabel="true class")
        if classes <= MAX_NAMED_CLASSES:
            rows, columns = (
                [printable(name)[:MAX_NAME_LENGTH] for name in names] for names in (truths, answers)
            )
            axes.set_xticks(range(len(columns)), columns, rotation=90)
            axes.set_yticks(range(len(rows)), rows)
        if classes <= MAX_NUMBERED_CLASSES:
            for row, column in np.argwhere(shares >= 0.5):
                share = shares[row, column]
                colour = "white" if share > 50 else "black"
                axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour, size=8)

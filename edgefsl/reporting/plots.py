"""Figures that are saved whole, with no display."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgefsl._util.files import StrPath, atomic_write, check_output
from edgefsl._util.kinds import Kind
from edgefsl.errors import EdgeFSLError, InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf", "jpg")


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
        # The maker's name, which other formats hold anyway, tells a plot from a photo that must be kept.
        maker: dict[str, Any] = {"pil_kwargs": {"comment": "Matplotlib"}} if extension == "jpg" else {}
        with atomic_write(path, Kind.PLOT) as stream:
            drawing.savefig(stream, format=extension, **maker)

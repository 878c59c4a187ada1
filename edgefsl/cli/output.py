"""Results on stdout or in a file."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from edgefsl._util.text import printable


def table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> str:
    """Align `rows` in columns. Cells are shown as they are, so format numbers first."""
    from tabulate import tabulate

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, [printable(header) for header in headers], disable_numparse=True)


@contextmanager
def open_output(path: Path | None) -> Iterator[TextIO]:
    """Stdout, or a UTF-8 file that appears only when whole. Open it first, so that a bad path fails early."""
    if path is None:
        yield sys.stdout
        sys.stdout.flush()  # a closed pipe must show here, not at exit
        return
    from edgefsl._util.files import atomic_write

    with atomic_write(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
        yield text
        text.detach()


def refuse_to_overwrite(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Stop a slip of the shell's completion from replacing an input, or one output with another."""
    named = [path for path in outputs if path]
    if len({path.resolve() for path in named}) < len(named):
        raise click.UsageError("two outputs have the same path")
    for output in filter(Path.is_file, named):
        if any(path.exists() and output.samefile(path) for path in inputs):
            raise click.UsageError(f"{printable(str(output))} is an input too: write to another file")

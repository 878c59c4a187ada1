"""Results on stdout or in a file."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import click

from edgefsl._util.kinds import Kind
from edgefsl._util.text import printable
from edgefsl.errors import InputError


class OutputFile(click.Path):
    """The type of an option that names a file to write. It refuses to replace a file of another kind.

    Args:
        kind: What the command writes there.
        by_suffix: Other kinds for certain suffixes, such as `csv=Kind.TEXT`.
    """

    def __init__(self, kind: Kind, **by_suffix: Kind) -> None:
        super().__init__(dir_okay=False, path_type=Path)
        self._kind = kind
        self._by_suffix = by_suffix

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from edgefsl._util.files import check_output

        path = Path(super().convert(value, param, ctx))  # type: ignore[arg-type]
        try:
            check_output(path, self._by_suffix.get(path.suffix.lower().removeprefix("."), self._kind))
        except (InputError, OSError) as error:
            self.fail(printable(str(error)), param, ctx)
        outputs = ctx.meta.setdefault("edgefsl.outputs", {}) if ctx else {}
        if outputs.setdefault(path.resolve(), param) is not param:
            self.fail("two outputs have the same path", param, ctx)
        return path


def table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> str:
    """Align `rows` in columns. Cells are shown as they are, so format numbers first."""
    from tabulate import tabulate

    cells = [[printable(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, [printable(header) for header in headers], disable_numparse=True)


@contextmanager
def open_output(path: Path | None, kind: Kind = Kind.TEXT) -> Iterator[TextIO]:
    """Stdout, or a UTF-8 file that appears only when whole. Open it first, so that a bad path fails early."""
    if path is None:
        yield sys.stdout
        sys.stdout.flush()  # a closed pipe must show here, not at exit
        return
    from edgefsl._util.files import atomic_write

    with atomic_write(path, kind) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
        yield text
        text.detach()

"""The labelled images as a CSV, or as a zip with a folder for each class."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from edgefsl._util.text import printable
from edgefsl.images.metadata import PNG_SIGNATURE
from edgefsl.images.sorting import label_folder
from edgefsl.inference.fitted import Fitted
from edgefsl.reporting.records import write_rows
from edgefsl.service.unlabelled import Unlabelled, UnlabelledImage


class ExportRow(NamedTuple):
    entry: UnlabelledImage
    label: str | None
    is_guess: bool


def labelled_rows(unlabelled: Unlabelled, fitted: Fitted, with_guesses: bool) -> list[ExportRow]:
    rows = [
        ExportRow(unlabelled.entry(one.id), one.guess, one.label is None) for one in unlabelled.labelled()
    ]
    given, guessed = [row for row in rows if not row.is_guess], [row for row in rows if row.is_guess]
    if with_guesses and guessed and fitted.inspects:  # the nearest class of a defect would be the good one
        predictions = fitted.predict([row.entry.path for row in guessed], alone=True, keep_going=True)
        answers = (None if one.verdict == "fault" else one.label for one in predictions)
        guessed = [row._replace(label=label) for row, label in zip(guessed, answers, strict=True)]
    return sorted(given + guessed if with_guesses else given, key=lambda row: row.entry.info.name)


def as_csv(rows: Iterable[ExportRow]) -> str:
    cells = (
        (entry.info.name if entry.is_upload else str(entry.path), label, "model" if is_guess else "user")
        for entry, label, is_guess in rows
    )
    write_rows(stream := io.StringIO(), [("path", "label", "labelled_by"), *cells])
    return stream.getvalue()


def as_zip(rows: Iterable[ExportRow]) -> Iterator[bytes]:
    """The file's bytes, an image at a time. A name that is taken gets a number, as in `photo-2.jpg`."""
    pipe, taken = _Pipe(), set()
    with zipfile.ZipFile(pipe, "w") as archive:
        for entry, label, _ in rows:
            content = entry.path.read_bytes()
            wanted = PurePosixPath(printable(label_folder(label)), _file_name(entry, content))
            names = (
                wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted for number in count(1)
            )
            name = next(str(name) for name in names if str(name).casefold() not in taken)
            taken.add(name.casefold())
            archive.writestr(name, content)
            yield pipe.drained()
    yield pipe.drained()


def _file_name(entry: UnlabelledImage, content: bytes) -> str:
    name = label_folder(printable(Path(entry.info.name).name) or "image")
    was_converted = (
        entry.is_upload and content.startswith(PNG_SIGNATURE) and not name.lower().endswith(".png")
    )
    return f"{name}.png" if was_converted else name


class _Pipe(io.RawIOBase):
    """A stream that cannot seek, so that `zipfile` never goes back to what has been sent."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, chunk: Any) -> int:
        self._chunks.append(bytes(chunk))
        return len(chunk)

    def drained(self) -> bytes:
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)

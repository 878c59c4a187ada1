"""Labelled images for evaluation and training: a folder of classes, or the part that a split CSV lists."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path

import numpy as np

from edgefsl._util.files import StrPath
from edgefsl.errors import InputError
from edgefsl.images.discover import SUFFIXES, find_classes, normal_label

Classes = Mapping[str, Sequence[Path]]

LABEL_HEADINGS = ("label", "class", "category")


def labelled_images(data: StrPath, split: StrPath | None = None) -> dict[str, list[Path]]:
    """The images of each class, both in sorted order."""
    if split is None:
        return find_classes(data)
    labels: dict[Path, str] = {}
    spellings: dict[str, str] = {}
    for line, name, label in read_split(split):
        places = [Path(data, name), Path(data, label, name)]
        path = next((place for place in places if place.is_file()), None)
        if path is None:
            raise InputError(f"{split}, line {line}: found neither {places[0]} nor {places[1]}")
        usual = spellings.setdefault(_spelling_key(label), label)
        if usual != label and not (Path(data, usual).is_dir() and Path(data, label).is_dir()):
            raise InputError(
                f"{split}, line {line}: is {label} the class {usual}? Spell them alike, or apart"
            )
        if labels.setdefault(path, label) != label:
            raise InputError(f"{split}, line {line}: {name} is listed as both {labels[path]} and {label}")
    classes: dict[str, list[Path]] = {}
    for path, label in sorted(labels.items(), key=lambda item: item[::-1]):
        classes.setdefault(label, []).append(path)
    return classes


def flatten(classes: Classes) -> tuple[list[Path], np.ndarray]:
    """Every image, and the number of its class (N,)."""
    paths = [path for members in classes.values() for path in members]
    return paths, np.repeat(np.arange(len(classes)), [len(members) for members in classes.values()])


def read_split(split: StrPath) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, image and label of each row. A header and titles above it are optional."""
    rows = _rows(split)
    body = list(dropwhile(lambda row: not any(map(_names_an_image, row[1])), rows))
    if not body:
        raise InputError(f"{split} lists no images; each row needs an image's path and its label")
    first = body[0][1]
    above = rows[: len(rows) - len(body)]
    path_column = next(index for index, cell in enumerate(first) if _names_an_image(cell))
    label_column = _label_column(split, above[-1][1] if above else [], first, path_column)
    for line, cells in body:
        name, label = (cells[column] if column < len(cells) else "" for column in (path_column, label_column))
        if not (name and label):
            raise InputError(f"{split}, line {line}: a row needs both an image's path and a label")
        if len(cells) > max(len(first), len(above[-1][1]) if above else 0):
            raise InputError(f"{split}, line {line}: too many columns; put quotes around a name with a comma")
        yield line, name.replace("\\", "/"), normal_label(label)


def _spelling_key(label: str) -> str:
    """Equal for labels that differ as typing slips do. Single letters may well differ by case alone."""
    return label if len(label) == 1 else unicodedata.normalize("NFKC", label).casefold().rstrip(".")


def _names_an_image(cell: str) -> bool:
    return Path(cell).suffix.lower() in SUFFIXES


def _label_column(split: StrPath, header: list[str], first: list[str], path_column: int) -> int:
    named = [index for index, heading in enumerate(header) if heading.lower() in LABEL_HEADINGS]
    others = named or [index for index, cell in enumerate(first) if cell and index != path_column]
    if len(others) != 1:
        raise InputError(f"{split}: cannot tell which column holds the labels; give one the heading `label`")
    return others[0]


def _rows(split: StrPath) -> list[tuple[int, list[str]]]:
    try:
        text = Path(split).read_text(encoding="utf-8-sig")
        # Spreadsheets choose the separator by locale. The right one leaves an image's name in a cell.
        readings = [_parse(text, separator) for separator in ",;\t|"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{split} is not a UTF-8 CSV file ({error}): save it as CSV UTF-8") from error
    return max(
        readings, key=lambda rows: sum(len(row) > 1 and any(map(_names_an_image, row)) for _, row in rows)
    )


def _parse(text: str, separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [
        (line, cells[: max(i for i, c in enumerate(cells) if c) + 1]) for line, cells in rows if any(cells)
    ]

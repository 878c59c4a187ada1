"""Reading a CSV file that gives each image's label, as spreadsheets and labelling tools write it."""

import csv
import io
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import product, takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

from edgefsl._util.files import StrPath
from edgefsl._util.kinds import IMAGE_SUFFIXES
from edgefsl._util.labels import label_key, normal_label
from edgefsl.errors import InputError
from edgefsl.images.discover import images_under
from edgefsl.images.splits import split_role

log = logging.getLogger(__name__)

LABEL_HEADING = re.compile(r"(?i)(label|class|category)([ _]?name)?|labels")
IMAGE_HEADING = re.compile(r"(?i)(file|image|img|photo)([ _]?(name|path|id))?|name|path|id")
SPLIT_HEADING = re.compile(r"(?i)split|partition|is_(train|val|test).*")
ONE_HOT = {"": False, "0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
NO_CLASS = "Unlabeled"  # Roboflow's one-hot column for the images that have none

Rows = dict[int, list[str]]  # the cells of each line that has any


class Column(NamedTuple):
    heading: str
    cells: tuple[str, ...]


class LabelledLine(NamedTuple):
    line: int
    image: str
    label: str
    role: str | None  # of its split


def read_labels(table: StrPath, folder: StrPath, only_training: bool = False) -> dict[str, list[Path]]:
    """The images of each class, both in sorted order, from a `table` that lists images in `folder`."""
    images = _ImageFinder(Path(folder), Path(table).stem)
    entries = read_entries(table, images.is_id)
    training = [entry for entry in entries if entry.role == "train"]
    if only_training and all(entry.role for entry in entries) and 0 < len(training) < len(entries):
        log.info("%s: leaving out %d validation and test rows", table, len(entries) - len(training))
        entries = training
    labels: dict[Path, str] = {}
    spellings: dict[str, str] = {}
    for line, name, label, _ in entries:
        where = f"{table}, line {line}"
        found = images.find(name, label)
        if not found:
            raise InputError(f"{where}: there is no image {name} in {folder}")
        if len(found) > 1:
            raise InputError(f"{where}: {name} may be {found[0]} or {found[1]}; give its path")
        usual = spellings.setdefault(label_key(label.rstrip(".\0")), label)
        if usual != label and not (Path(folder, usual).is_dir() and Path(folder, label).is_dir()):
            raise InputError(f"{where}: is {label} the class {usual}? Spell them alike, or apart")
        if labels.setdefault(found[0], label) != label:
            raise InputError(f"{where}: {name} is listed as both {labels[found[0]]} and {label}")
    classes: dict[str, list[Path]] = {}
    for label, path in sorted((label, path) for path, label in labels.items()):
        classes.setdefault(label, []).append(path)
    return classes


def read_entries(table: StrPath, is_id: Callable[[str], bool]) -> list[LabelledLine]:
    """The rows that give a label. `is_id` says whether a cell names an image without its suffix."""
    rows, names_image = _rows(table, is_id)
    header, body = _split_header(rows, names_image)
    width = max(len(header), len(next(iter(body.values()))))
    if line := next((line for line, cells in body.items() if len(cells) > width), None):
        raise InputError(f"{table}, line {line}: too many columns; quote a name that has a comma")
    columns = [Column(cells[0], cells[1:]) for cells in zip_longest(header, *body.values(), fillvalue="")]
    merits = [_image_merit(column, names_image) for column in columns]
    if merits.count(max(merits)) > 1 and not (max(merits)[1] and names_image is _has_image_suffix):
        raise InputError(f"{table}: cannot tell which column names the images; give one the heading `image`")
    names = [name.replace("\\", "/") for name in columns.pop(merits.index(max(merits))).cells]
    split = _split_column(table, columns)
    labels = _labels(table, list(body), [column for column in columns if column is not split])
    entries = []
    for row, (line, name, label) in enumerate(zip(body, names, labels, strict=True)):
        if not name or label == "":
            raise InputError(f"{table}, line {line}: a row needs both an image's name and a label")
        if label is not None:
            folders = [part for part in name.split("/")[-2::-1] if part != label]
            roles = map(split_role, [split.cells[row]] if split else folders)
            entries.append(LabelledLine(line, name, normal_label(label), next(filter(None, roles), None)))
    return entries


def _rows(table: StrPath, is_id: Callable[[str], bool]) -> tuple[Rows, Callable[[str], bool]]:
    """The table's rows, and the test for a cell that names an image."""
    try:
        text = Path(table).read_text(encoding="utf-8-sig")
        readings = [_parse(text, separator) for separator in "\t,;|"]  # tabs win a tie: the others strip them
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{table} is not a UTF-8 CSV file ({error}): save it as CSV UTF-8") from error
    for names_image in (_has_image_suffix, is_id):
        # Spreadsheets choose the separator by locale. The right one leaves an image's name in a cell.
        counts = [
            sum(len(row) > 1 and any(map(names_image, row)) for row in rows.values()) for rows in readings
        ]
        if any(counts):
            return readings[counts.index(max(counts))], names_image
    raise InputError(f"{table} lists no images with labels; each row needs an image's name and its label")


def _parse(text: str, separator: str) -> Rows:
    reader, rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), {}
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        rows[reader.line_num] = cells
    return {line: cells for line, cells in rows.items() if cells}


def _split_header(rows: Rows, names_image: Callable[[str], bool]) -> tuple[list[str], Rows]:
    """The last row above the data, and the data. A row whose image is missing still shares its label."""
    listed = [row for row in rows.values() if any(map(names_image, row))]
    values = {item for row in listed for item in enumerate(row) if item[1]}
    image_columns = {index for index, cell in enumerate(listed[-1]) if names_image(cell)}

    def is_data(row: list[str]) -> bool:
        is_header = any(IMAGE_HEADING.fullmatch(row[index]) for index in image_columns if index < len(row))
        return row is listed[-1] or not (is_header or values.isdisjoint(enumerate(row)))

    above = list(takewhile(lambda row: not is_data(row), rows.values()))
    return above[-1] if above else [], dict(list(rows.items())[len(above) :])


def _image_merit(column: Column, names_image: Callable[[str], bool]) -> tuple[bool, bool, int]:
    """Row numbers, numeric labels and masks can pass for images too, so the heading counts first."""
    images = sum(map(names_image, set(column.cells)))
    return images > 0, bool(IMAGE_HEADING.fullmatch(column.heading)), images


def _split_column(table: StrPath, columns: list[Column]) -> Column | None:
    """The column that says which rows are for training, by its heading or by its cells."""
    for column in columns:
        roles = {split_role(cell) for cell in set(column.cells) if not _has_image_suffix(cell)}
        is_label = len(columns) == 1 or LABEL_HEADING.fullmatch(column.heading)
        if SPLIT_HEADING.fullmatch(column.heading) or (roles - {None} > {"train"} and not is_label):
            if None in roles:
                raise InputError(
                    f"{table}: cannot tell the test rows by the column {column.heading}: "
                    "write train, val or test in each of its cells, or remove it"
                )
            return column
    return None


def _labels(table: StrPath, lines: list[int], columns: list[Column]) -> list[str | None]:
    """Each row's label, or None if the row says that it has none."""
    headed = [column for column in columns if column.heading]
    named = [column for column in headed if LABEL_HEADING.fullmatch(column.heading)]
    one_hot = [one for one in headed if any(one.cells) and set(map(str.lower, one.cells)) <= ONE_HOT.keys()]
    if named or len(one_hot) < 2:
        candidates = named or (headed if len(headed) == 1 else [one for one in columns if any(one.cells)])
        if len(candidates) != 1:
            raise InputError(
                f"{table}: cannot tell which column holds the labels; give one the heading `label`, "
                "or keep nothing but 0 and 1 in a column for each class"
            )
        return list(candidates[0].cells)
    classes = [column.heading for column in one_hot]
    if len(set(classes)) < len(classes):
        raise InputError(f"{table}: the row above line {lines[0]} must name each class once")
    labels = []
    for row, line in enumerate(lines):
        marked = [column.heading for column in one_hot if ONE_HOT[column.cells[row].lower()]]
        if len(marked) != 1:
            raise InputError(
                f"{table}, line {line}: an image needs one class, and this has {len(marked)}; "
                f"the columns that hold nothing but 0 and 1 are {', '.join(classes)}"
            )
        labels.append(None if marked[0] == NO_CLASS else marked[0])
    return labels


class _ImageFinder:
    """Finds an image by its path, or else by its name at any depth, with or without the suffix."""

    def __init__(self, folder: Path, table_name: str) -> None:
        self._folder = folder
        self._table_name = table_name

    def is_id(self, cell: str) -> bool:
        return (None, _name_key(cell)) in self._by_name

    def find(self, name: str, label: str) -> list[Path]:
        # train.csv lists what is in train/, where test/ may have images of the same names.
        places = [self._folder / subfolder / name for subfolder in ("", label, self._table_name)]
        if "/" in name:  # a path may start a folder up
            places.append(self._folder.resolve().parent / name)
        if exact := next((place for place in places if place.is_file()), None):
            return [exact]
        folders = [place.parent for place in places] + ([] if "/" in name else [None])
        return next(filter(None, (self._by_name.get((folder, _name_key(name))) for folder in folders)), [])

    @cached_property
    def _by_name(self) -> dict[tuple[Path | None, str], list[Path]]:
        """The images by their folder, or None for any, and their name with or without its suffix."""
        paths = defaultdict(list)
        for path in images_under(self._folder):
            for key in product((path.parent, None), map(_name_key, (path.name, path.stem))):
                paths[key].append(path)
        return dict(paths)


def _name_key(name: str) -> str:
    """A spreadsheet drops the zeros before a number, and macOS stores accents apart from their letters."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/").rpartition("/")[2])
    return (name.lstrip("0") or "0") if name.isdigit() else name


def _has_image_suffix(cell: str) -> bool:
    return cell[cell.rfind(".") :].lower() in IMAGE_SUFFIXES

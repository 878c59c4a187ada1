"""Reading a CSV file that gives each image's label, as spreadsheets and labelling tools write it."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import NamedTuple

from edgefsl._util.files import StrPath
from edgefsl._util.kinds import IMAGE_SUFFIXES
from edgefsl._util.labels import normal_label
from edgefsl.errors import InputError
from edgefsl.images.discover import images_under

LABEL_HEADING = re.compile(r"(?i)(label|class|category)([ _]?name)?|labels")
IMAGE_HEADING = re.compile(r"(?i)(file|image|img|photo)([ _]?(name|path|id))?|name|path|id")
ONE_HOT = {"": False, "0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
NO_CLASS = "Unlabeled"  # Roboflow's one-hot column for the images that have none


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_labels(table: StrPath, folder: StrPath) -> dict[str, list[Path]]:
    """The images of each class, both in sorted order, from a `table` that lists images in `folder`."""
    images = _ImageFinder(Path(folder), Path(table).stem)
    labels: dict[Path, str] = {}
    spellings: dict[str, str] = {}
    for line, name, label in read_rows(table, images.is_id):
        where = f"{table}, line {line}"
        found = images.find(name, label)
        if not found:
            raise InputError(f"{where}: there is no image {name} in {folder}")
        if len(found) > 1:
            raise InputError(f"{where}: {name} may be {found[0]} or {found[1]}; give its path")
        usual = spellings.setdefault(spelling_key(label), label)
        if usual != label and not (Path(folder, usual).is_dir() and Path(folder, label).is_dir()):
            raise InputError(f"{where}: is {label} the class {usual}? Spell them alike, or apart")
        if labels.setdefault(found[0], label) != label:
            raise InputError(f"{where}: {name} is listed as both {labels[found[0]]} and {label}")
    classes: dict[str, list[Path]] = {}
    for label, path in sorted((label, path) for path, label in labels.items()):
        classes.setdefault(label, []).append(path)
    return classes


def read_rows(table: StrPath, is_id: Callable[[str], bool]) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, image and label of each row. A header and titles above it are optional.

    Args:
        table: The CSV file.
        is_id: Whether a cell names an image without its suffix.
    """
    readings = _readings(table)
    for names_image in (_has_image_suffix, is_id):
        # Spreadsheets choose the separator by locale. The right one leaves an image's name in a cell.
        listed = [[row for row in rows if any(map(names_image, row.cells))] for rows in readings]
        best = max(range(len(readings)), key=lambda index: sum(len(row.cells) > 1 for row in listed[index]))
        if listed[best]:
            break
    else:
        raise InputError(f"{table} lists no images; each row needs an image's name and its label")
    above, body = _split_header(readings[best], listed[best], names_image)
    header = above[-1] if above else Row(0, [])
    image_column = _image_column(table, header, body, names_image)
    label_of = _label_reader(table, header, body, image_column)
    for row in body:
        if len(row.cells) > max(len(body[0].cells), len(header.cells)):
            raise InputError(f"{table}, line {row.line}: too many columns; quote a name that has a comma")
        name, label = row.cell(image_column), label_of(row)
        if not name or label == "":
            raise InputError(f"{table}, line {row.line}: a row needs both an image's name and a label")
        if label is not None:
            yield row.line, name.replace("\\", "/"), normal_label(label)


def spelling_key(label: str) -> str:
    """Equal for labels that differ as typing slips do. Single letters may well differ by case alone."""
    return label if len(label) == 1 else unicodedata.normalize("NFKC", label).casefold().rstrip(".\0")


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


def _split_header(
    rows: list[Row], listed: list[Row], names_image: Callable[[str], bool]
) -> tuple[list[Row], list[Row]]:
    """The rows above the data, and the data. `listed` are those that name an image."""
    values = {item for row in listed for item in enumerate(row.cells) if item[1]}
    image_columns = [index for index, cell in enumerate(listed[-1].cells) if names_image(cell)]

    def is_data(row: Row) -> bool:
        """A row whose image is missing still shares its label with others."""
        is_header = any(IMAGE_HEADING.fullmatch(row.cell(index)) for index in image_columns)
        return not is_header and not values.isdisjoint(enumerate(row.cells))

    start = next((index for index, row in enumerate(rows) if is_data(row)), len(rows) - 1)
    return rows[:start], rows[start:]


def _image_column(table: StrPath, header: Row, body: list[Row], names_image: Callable[[str], bool]) -> int:
    """The column that names the most images. Row numbers and numeric labels can look like ids too."""

    def merit(column: int) -> tuple[bool, bool, int]:
        images = sum(map(names_image, {row.cell(column) for row in body}))
        return images > 0, bool(IMAGE_HEADING.fullmatch(header.cell(column))), images

    merits = [merit(column) for column in range(max(len(row.cells) for row in body))]
    if merits.count(max(merits)) > 1 and names_image is not _has_image_suffix:
        raise InputError(f"{table}: cannot tell which column names the images; give one the heading `image`")
    return merits.index(max(merits))


def _label_reader(
    table: StrPath, header: Row, body: list[Row], image_column: int
) -> Callable[[Row], str | None]:
    """A function from a row to its label, or to None if the row says that it has none."""
    headed = [index for index, heading in enumerate(header.cells) if heading and index != image_column]
    filled = [index for index, cell in enumerate(body[0].cells) if cell and index != image_column]
    named = [index for index in headed if LABEL_HEADING.fullmatch(header.cells[index])]
    values = {index: {row.cell(index).lower() for row in body} for index in headed}
    one_hot = [index for index in headed if values[index] != {""} and values[index] <= ONE_HOT.keys()]
    if named or len(one_hot) < 2:
        columns = named or (headed if len(headed) == 1 else filled)
        if len(columns) != 1:
            raise InputError(
                f"{table}: cannot tell which column holds the labels; give one the heading `label`, "
                "or keep nothing but 0 and 1 in a column for each class"
            )
        return lambda row: row.cell(columns[0])

    classes = {header.cells[index]: index for index in one_hot}
    if len(classes) < len(one_hot):
        raise InputError(f"{table}, line {header.line}: the row above the images must name each class once")

    def one_hot_label(row: Row) -> str | None:
        marked = [label for label, index in classes.items() if ONE_HOT[row.cell(index).lower()]]
        if len(marked) != 1:
            raise InputError(
                f"{table}, line {row.line}: an image needs one class, and this has {len(marked)}; "
                f"the columns that hold nothing but 0 and 1 are {', '.join(classes)}"
            )
        return None if marked[0] == NO_CLASS else marked[0]

    return one_hot_label


def _readings(table: StrPath) -> list[list[Row]]:
    """The rows that are not blank, as each possible separator gives them."""
    try:
        text = Path(table).read_text(encoding="utf-8-sig")
        # Tabs come first, to win a tie: the other readings strip them as spaces.
        return [list(_parse(text, separator)) for separator in "\t,;|"]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{table} is not a UTF-8 CSV file ({error}): save it as CSV UTF-8") from error


def _parse(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(reader.line_num, cells)

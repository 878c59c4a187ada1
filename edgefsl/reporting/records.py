"""Predictions as records, in CSV or JSON."""

import csv
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from edgefsl._util.text import spreadsheet_cell

if TYPE_CHECKING:
    from edgefsl.prediction import Prediction

COLUMNS = (
    *("path", "label", "confidence", "status", "novelty", "error", "anomaly", "box"),
    *("verdict", "reason", "count"),
)
OBJECT_COLUMNS = (*COLUMNS, "name", "region", "image_verdict")
OVERLAY_SUFFIX = ".heatmap.jpg"  # here, so that a run which draws nothing loads no drawing code

Record = Mapping[str, Any]


def object_records(prediction: "Prediction") -> Iterator[Record]:
    """A record for each object, with its image's count and verdict, since good objects can be too few.

    An image with no objects has its own record, unless it is an empty scene and nothing is wrong with that.
    """
    is_empty = prediction.count == 0 and prediction.status == "ok" and prediction.verdict in (None, "pass")
    for one in prediction.objects or ([] if is_empty else [prediction]):
        yield one.to_dict() | {"count": prediction.count, "image_verdict": prediction.verdict}


def overruling_verdict(prediction: "Prediction") -> str | None:
    """The verdict, where the label alone could be taken for a pass: a fault, or a wrong set of objects."""
    has_wrong_objects = prediction.verdict == "fail" and prediction.reason and prediction.count is not None
    return prediction.verdict if prediction.verdict == "fault" or has_wrong_objects else None


def cell(value: object) -> object:
    """A record's value for a table. A region is written as the options take it: X,Y,W,H."""
    return ",".join(map(str, value)) if isinstance(value, list) else value


def write_rows(stream: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """CSV in which no text is run as a spreadsheet's formula."""
    cells = ([spreadsheet_cell(value) if isinstance(value, str) else value for value in row] for row in rows)
    csv.writer(stream, lineterminator="\n").writerows(cells)


def write_csv(stream: TextIO, records: Iterable[Record], columns: Sequence[str]) -> None:
    write_rows(stream, [columns])
    write_rows(stream, ([cell(record[column]) for column in columns] for record in records))


def write_json(stream: TextIO, records: Iterable[Record]) -> None:
    """One array, with a record on each line."""
    stream.write("[")
    for index, record in enumerate(records):
        stream.write(",\n" if index else "\n")
        stream.write(json.dumps(record))
    stream.write("\n]\n")

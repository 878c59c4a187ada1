"""Predictions as records, in CSV or JSON."""

import csv
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from edgefsl._util.text import spreadsheet_cell

if TYPE_CHECKING:
    from edgefsl.prediction import Prediction

COLUMNS = ("path", "label", "confidence", "status", "novelty", "error", "anomaly", "box")


def record(prediction: "Prediction") -> dict[str, Any]:
    """The value of each column, rounded."""
    fields = {column: getattr(prediction, column) for column in COLUMNS}
    fields["box"] = prediction.box and list(prediction.box)
    return {name: round(value, 4) if isinstance(value, float) else value for name, value in fields.items()}


def write_rows(stream: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """CSV in which no text is run as a spreadsheet's formula."""
    cells = ([spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(stream, lineterminator="\n").writerows(cells)


def write_csv(stream: TextIO, predictions: Sequence["Prediction"]) -> None:
    write_rows(stream, [COLUMNS])
    write_rows(stream, ((record(one) | {"box": one.box and str(one.box)}).values() for one in predictions))


def write_json(stream: TextIO, predictions: Sequence["Prediction"]) -> None:
    """One array, with a record on each line."""
    stream.write("[")
    for index, prediction in enumerate(predictions):
        stream.write(",\n" if index else "\n")
        stream.write(prediction.to_json())
    stream.write("\n]\n")

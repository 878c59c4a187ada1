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


def write_csv(stream: TextIO, predictions: Sequence["Prediction"]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(COLUMNS)
    for prediction in predictions:
        cells = (record(prediction) | {"box": prediction.box and str(prediction.box)}).values()
        writer.writerow(spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in cells)


def write_json(stream: TextIO, predictions: Sequence["Prediction"]) -> None:
    """One array, with a record on each line."""
    stream.write("[")
    for index, prediction in enumerate(predictions):
        stream.write(",\n" if index else "\n")
        stream.write(prediction.to_json())
    stream.write("\n]\n")


def write_confusion(
    stream: TextIO, counts: Iterable[Iterable[int]], truths: Sequence[str], answers: Sequence[str]
) -> None:
    """CSV of counts, with a row for each true class and a column for each answer."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(["true class", *map(spreadsheet_cell, answers)])
    writer.writerows([spreadsheet_cell(truth), *row] for truth, row in zip(truths, counts, strict=True))

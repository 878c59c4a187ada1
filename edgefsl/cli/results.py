"""Predictions as a table, CSV or JSON."""

import csv
import json
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TextIO

from edgefsl._util.text import spreadsheet_cell
from edgefsl.cli.output import table

if TYPE_CHECKING:
    from edgefsl.prediction import Prediction

COLUMNS = ("path", "label", "confidence", "status", "novelty", "error")
REMARKS = {"review": "need review", "unknown": "fit no class", "error": "could not be read"}


def record(prediction: "Prediction") -> dict[str, Any]:
    fields = {column: getattr(prediction, column) for column in COLUMNS}
    return {name: round(value, 4) if isinstance(value, float) else value for name, value in fields.items()}


def write_csv(stream: TextIO, predictions: Sequence["Prediction"], classes: Sequence[str]) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(COLUMNS)
    for prediction in predictions:
        cells = record(prediction).values()
        writer.writerow(spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in cells)


def write_json(stream: TextIO, predictions: Sequence["Prediction"], classes: Sequence[str]) -> None:
    stream.write("[")
    for index, prediction in enumerate(predictions):
        probabilities = {label: round(share, 6) for label, share in prediction.probabilities.items()}
        stream.write(",\n" if index else "\n")
        stream.write(json.dumps({**record(prediction), "probabilities": probabilities}))
    stream.write("\n]\n")


def write_table(stream: TextIO, predictions: Sequence["Prediction"], classes: Sequence[str]) -> None:
    rows = [
        (
            prediction.path,
            prediction.label or "",
            f"{prediction.confidence:.1%}" if prediction.label else "",
            f"error: {prediction.error}" if prediction.error else prediction.status,
        )
        for prediction in predictions
    ]
    labels = Counter(prediction.label for prediction in predictions)
    statuses = Counter[str](prediction.status for prediction in predictions)
    print(table(rows, COLUMNS[:4]), end="\n\n", file=stream)
    for status, meaning in REMARKS.items():
        if count := statuses[status]:
            print(f"{count} of {len(predictions)} {meaning}", end="\n\n", file=stream)
    print(table([(label, labels[label]) for label in classes], ("class", "images")), file=stream)


WRITERS = {"table": write_table, "csv": write_csv, "json": write_json}

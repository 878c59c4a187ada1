"""`edgefsl classify`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from edgefsl._util.kinds import Kind
from edgefsl.cli import options
from edgefsl.cli.models import is_saved, open_classifier, ready_model
from edgefsl.cli.output import OutputFile, open_output, table
from edgefsl.errors import InputError
from edgefsl.reporting import records

if TYPE_CHECKING:
    from edgefsl.prediction import Prediction
    from edgefsl.support.support_set import SupportSet

REMARKS = {"review": "need review", "unknown": "fit no class", "error": "could not be read"}
TABLE_COLUMNS = (
    *("path", "name", "region", "label", "confidence", "status", "anomaly", "box"),
    *("count", "verdict", "image_verdict", "reason"),
)
TABLE_FORMATS = {"confidence": ".1%", "anomaly": ".2f"}
QUERY = options.InputPath(path_type=Path, readable=False)
folder_option = partial(click.option, type=click.Path(file_okay=False, path_type=Path), metavar="DIR")


@click.command()
@options.support_option
@click.option(
    "--query",
    type=QUERY,
    multiple=True,
    required=True,
    metavar="PATH...",
    help="Images, or folders of them at any depth.",
)
@click.argument("more_queries", nargs=-1, type=QUERY, metavar="")
@options.classifier_options
@options.settings_options
@click.option("--alone", is_flag=True, help="Predict each image on its own, whatever the other queries.")
@options.solver_options
@click.option(
    "--augment", type=click.IntRange(min=0), default=0, help="For cosine: altered copies an example."
)
@click.option("--plain-loss", is_flag=True, help="For cosine: leave out the self-compacting term.")
@options.format_option("table", "csv", "json")
@click.option("--objects", is_flag=True, help="Give a row for each object or region, not for each image.")
@options.output_option
@click.option(
    "--report", type=OutputFile(Kind.PAGE), metavar="PAGE.html", help="Also write a page of thumbnails."
)
@folder_option("--heatmaps", help="Also write each image with its heat map, defects and objects.")
@folder_option("--sort-into", help="Also copy each image into a subfolder for its label.")
def command(
    support: Path,
    query: tuple[Path, ...],
    more_queries: tuple[Path, ...],
    output_format: str,
    objects: bool,
    output: Path | None,
    report: Path | None,
    heatmaps: Path | None,
    sort_into: Path | None,
    **arguments: Any,
) -> None:
    """Label images from a few examples of each class."""
    from edgefsl.bundle import open_bundle
    from edgefsl.images import as_sources
    from edgefsl.images.reading import reading_early

    paths = [*query, *more_queries]
    if not any(path.exists() for path in paths):
        raise click.BadParameter(f"{str(paths[0])!r} does not exist", param_hint="--query")
    images = as_sources(_find_queries(paths, sort_into))
    opening = {name: arguments.pop(name) for name in ("backend", "precision")}
    opening |= options.pop_settings(arguments)
    bundle = open_bundle(ready_model(arguments.pop("model"), support))
    # While the network loads, the other cores decode: a folder's examples, or else the first queries.
    with reading_early(images if is_saved(support) else [], bundle.manifest.preprocessing):
        classifier = open_classifier(support, bundle, **opening, progress=True)
    with classifier, open_output(output) as stream:
        fitted = classifier.prepare()
        if (heatmaps or objects) and not (fitted.finds or fitted.has_regions):
            fix = "name the class of the empty scene with --idle, or give --grid or named --roi"
            if objects:
                raise click.UsageError(f"--objects needs objects: {fix}")
            if not fitted.inspects:
                raise click.UsageError(f"--heatmaps needs inspection (--normal), or objects: {fix}")
        if heatmaps:
            heatmaps.mkdir(parents=True, exist_ok=True)
        # The rows come last, because their reader may close the pipe.
        with open_output(report, Kind.PAGE) if report else nullcontext() as page:
            predictions = classifier.predict(images, keep_going=True, **arguments)
            if page:
                from edgefsl.reporting.html import write_report

                write_report(page, fitted.support, predictions)
        if heatmaps:
            from edgefsl.reporting.overlays import write_overlays

            write_overlays(heatmaps, predictions, fitted.support.framing)
        if sort_into:
            _sort(sort_into, predictions)
        _write(stream, output_format, objects, predictions, fitted.support)
    if unreadable := [prediction for prediction in predictions if prediction.error]:
        first = f"{unreadable[0].path}: {unreadable[0].error}"
        raise InputError(f"{len(unreadable)} of {len(predictions)} images could not be read, such as {first}")


def _find_queries(paths: Sequence[Path], sort_into: Path | None) -> list[Path]:
    """The images in `paths`, less the overlays and sorted copies that an earlier run wrote among them."""
    from edgefsl.images import find_images

    found, named = find_images(paths), set(paths)
    written = {path for path in found if path.name.endswith(records.OVERLAY_SUFFIX)}
    copies = sort_into and sort_into.resolve()
    if copies and not any(path.resolve().is_relative_to(copies) for path in paths):
        written |= {path for path in found if path.parent.resolve().is_relative_to(copies)}
    return [path for path in found if path in named or path not in written]


def _sort(folder: Path, predictions: Sequence["Prediction"]) -> None:
    """An image that did not pass never lands beside those that did, whatever its label."""
    from edgefsl.images.sorting import sort_into

    groups = defaultdict(list)
    for one in predictions:
        if not one.error:
            verdict = records.overruling_verdict(one)
            groups[folder / f"%{verdict}" if verdict else folder].append((one.path, one.label))
    for parent, labelled in groups.items():
        sort_into(parent, labelled)


def _write(
    stream: TextIO,
    output_format: str,
    objects: bool,
    predictions: Sequence["Prediction"],
    support: "SupportSet",
) -> None:
    rows = (
        row for one in predictions for row in (records.object_records(one) if objects else [one.to_dict()])
    )
    columns = records.OBJECT_COLUMNS if objects else records.COLUMNS
    if output_format == "json":
        records.write_json(stream, rows)
    elif output_format == "csv":
        records.write_csv(stream, rows, columns)
    else:
        print(_table(rows, columns), *_totals(predictions, support), sep="\n\n", file=stream)


def _table(rows: Iterable[records.Record], columns: Sequence[str]) -> str:
    """The usual four columns, and any other that has a value."""

    def cells(row: records.Record) -> dict[str, str]:
        if row["error"]:
            row = {**row, "status": f"error: {row['error']}", "reason": None}
        return {
            name: format(records.cell(row[name]), TABLE_FORMATS.get(name, ""))
            for name in columns
            if row[name] is not None and (row["label"] or name != "confidence")
        }

    filled = list(map(cells, rows))
    headers = [name for name in TABLE_COLUMNS if name in columns[:4] or any(name in row for row in filled)]
    return table([[row.get(name, "") for name in headers] for row in filled], headers)


def _totals(predictions: Sequence["Prediction"], support: "SupportSet") -> Iterator[str]:
    statuses = Counter[str](prediction.status for prediction in predictions)
    remarks = REMARKS | {"unknown": "have an unknown defect"} if support.inspects else REMARKS
    for status, meaning in remarks.items():
        if statuses[status]:
            yield f"{statuses[status]} of {len(predictions)} {meaning}"
    if verdicts := Counter(prediction.verdict for prediction in predictions if prediction.verdict):
        yield f"{verdicts['pass']} pass, {verdicts['fail']} fail, {verdicts['fault']} fault"
    counts = {"images": Counter(prediction.label for prediction in predictions)}
    if found := Counter(one.label for prediction in predictions for one in prediction.objects):
        counts["objects"] = found
    rows = [(label, *(count[label] for count in counts.values())) for label in support.classes]
    yield table(rows, ("class", *counts))

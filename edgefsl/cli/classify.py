"""`edgefsl classify`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from edgefsl._util.kinds import Kind
from edgefsl.cli import options
from edgefsl.cli.models import open_classifier, ready_model
from edgefsl.cli.output import OutputFile, open_output, table
from edgefsl.errors import InputError
from edgefsl.reporting.records import COLUMNS, write_csv, write_json

if TYPE_CHECKING:
    from edgefsl.prediction import Prediction

REMARKS = {"review": "need review", "unknown": "fit no class", "error": "could not be read"}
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
@options.solver_options
@click.option(
    "--augment", type=click.IntRange(min=0), default=0, help="For cosine: altered copies an example."
)
@click.option("--plain-loss", is_flag=True, help="For cosine: leave out the self-compacting term.")
@options.format_option("table", "csv", "json")
@options.output_option
@click.option(
    "--report", type=OutputFile(Kind.PAGE), metavar="PAGE.html", help="Also write a page of thumbnails."
)
@folder_option("--heatmaps", help="Also write each inspected image with its heat map.")
@folder_option("--sort-into", help="Also copy each image into a subfolder for its label.")
def command(
    support: Path,
    query: tuple[Path, ...],
    more_queries: tuple[Path, ...],
    output_format: str,
    output: Path | None,
    report: Path | None,
    heatmaps: Path | None,
    sort_into: Path | None,
    **arguments: Any,
) -> None:
    """Label images from a few examples of each class."""
    from edgefsl.bundle import open_bundle
    from edgefsl.images import as_sources, sorting
    from edgefsl.images.reading import reading_early
    from edgefsl.reporting import overlays

    paths = [*query, *more_queries]
    if not any(path.exists() for path in paths):
        raise click.BadParameter(f"{str(paths[0])!r} does not exist", param_hint="--query")
    images = as_sources(_find_queries(paths, sort_into))
    opening = {name: arguments.pop(name) for name in ("backend", "precision")}
    opening |= options.pop_settings(arguments)
    bundle = open_bundle(ready_model(arguments.pop("model"), support))
    with reading_early([] if opening.get("normal") else images, bundle.manifest.preprocessing):
        classifier = open_classifier(support, bundle, **opening, progress=True)
    with classifier, open_output(output) as stream:
        if heatmaps:
            if not classifier.normal:
                raise click.UsageError(
                    "--heatmaps needs inspection: name the class of good parts with --normal"
                )
            heatmaps.mkdir(parents=True, exist_ok=True)
        # The rows come last, because their reader may close the pipe.
        with open_output(report, Kind.PAGE) if report else nullcontext() as page:
            predictions = classifier.predict(images, keep_going=True, **arguments)
            if page:
                from edgefsl.reporting.html import write_report

                write_report(page, classifier.support, predictions)
        if heatmaps:
            overlays.write_overlays(heatmaps, predictions, classifier.support.framing)
        if sort_into:
            sorting.sort_into(
                sort_into, [(Path(one.path), one.label) for one in predictions if not one.error]
            )
        if output_format == "table":
            _write_table(stream, predictions, classifier.classes, bool(classifier.normal))
        else:
            (write_csv if output_format == "csv" else write_json)(stream, predictions)
    if unreadable := [prediction for prediction in predictions if prediction.error]:
        first = f"{unreadable[0].path}: {unreadable[0].error}"
        raise InputError(f"{len(unreadable)} of {len(predictions)} images could not be read, such as {first}")


def _find_queries(paths: Sequence[Path], sort_into: Path | None) -> list[Path]:
    """The images in `paths`, less the overlays and sorted copies that an earlier run wrote among them."""
    from edgefsl.images import find_images
    from edgefsl.reporting.overlays import SUFFIX

    found, named = find_images(paths), set(paths)
    written = {path for path in found if path.name.endswith(SUFFIX)}
    copies = sort_into and sort_into.resolve()
    if copies and not any(path.resolve().is_relative_to(copies) for path in paths):
        written |= {path for path in found if path.parent.resolve().is_relative_to(copies)}
    return [path for path in found if path in named or path not in written]


def _write_table(
    stream: TextIO, predictions: Sequence["Prediction"], classes: Sequence[str], inspected: bool
) -> None:
    rows = [
        (
            prediction.path,
            prediction.label or "",
            f"{prediction.confidence:.1%}" if prediction.label else "",
            f"error: {prediction.error}" if prediction.error else prediction.status,
            f"{prediction.anomaly:.2f}" if prediction.anomaly else "",
            prediction.box or "",
        )
        for prediction in predictions
    ]
    labels = Counter(prediction.label for prediction in predictions)
    statuses = Counter[str](prediction.status for prediction in predictions)
    headers = (*COLUMNS[:4], "anomaly", "box") if inspected else COLUMNS[:4]
    print(table([row[: len(headers)] for row in rows], headers), end="\n\n", file=stream)
    remarks = REMARKS | {"unknown": "have an unknown defect"} if inspected else REMARKS
    for status, meaning in remarks.items():
        if count := statuses[status]:
            print(f"{count} of {len(predictions)} {meaning}", end="\n\n", file=stream)
    print(table([(label, labels[label]) for label in classes], ("class", "images")), file=stream)

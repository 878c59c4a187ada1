"""`edgefsl evaluate`."""

import csv
import json
import logging
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from edgefsl._util.choices import DEFAULT_MODEL, PRIORS, SOLVERS
from edgefsl.cli import options
from edgefsl.cli.models import open_encoder
from edgefsl.cli.output import open_output, refuse_to_overwrite, table
from edgefsl.evaluation import MIXES

if TYPE_CHECKING:
    from edgefsl.evaluation.accuracy import Result
    from edgefsl.solvers import SolverOptions

log = logging.getLogger(__name__)


def _several(name: str, kind: click.ParamType, *default: object, help: str) -> options.Decorator:
    """An option that may be repeated, or given as a list with commas."""

    def split(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> list[Any]:
        parts = [part.strip() for text in texts for part in text.split(",")]
        return list(dict.fromkeys(kind.convert(part, parameter, context) for part in parts))

    metavar = "|".join(kind.choices) if isinstance(kind, click.Choice) else "N"
    return click.option(
        name, multiple=True, default=[*map(str, default)], callback=split, metavar=f"{metavar},...", help=help
    )


@click.command()
@click.option("--data", type=options.FOLDER, required=True, help="A folder with one subfolder a class.")
@click.option("--split", type=options.EXISTING, help="A CSV of the images under --data to use, with labels.")
@_several("--ways", click.IntRange(min=2), 5, help="Classes an episode.")
@_several("--shots", click.IntRange(min=1), 1, help="Examples a class.")
@click.option("--queries", type=click.IntRange(min=1), default=15, help="Queries a class, when balanced.")
@_several("--mix", click.Choice([*MIXES, "all"]), MIXES[0], help="How the queries fall among the classes.")
@click.option("--episodes", type=click.IntRange(min=2), default=10_000)
@click.option("--seed", type=click.IntRange(min=0), default=0)
@click.option(
    "--model",
    multiple=True,
    default=[DEFAULT_MODEL],
    metavar="NAME|FILE",
    help="Repeat it to compare backbones.",
)
@options.backend_option
@options.precision_option
@_several("--solver", click.Choice(SOLVERS), "tim-adm", "prototype", help="The solvers to compare.")
@_several("--prior", click.Choice(PRIORS), PRIORS[0], help="For the TIM solvers. Uniform is the paper's.")
@options.stopping_options
@click.option("--plain-loss", is_flag=True, help="For cosine: run its plain-loss control beside it.")
@options.format_option("table", "csv", "json")
@options.output_option
@click.option(
    "--confusion", type=options.NEW_FILE, help="Save the first row's confusion matrix: a plot or .csv."
)
@click.option("--plot", type=options.NEW_FILE, help="Save a plot of accuracy by shots.")
def command(
    data: Path,
    split: Path | None,
    model: Sequence[str],
    backend: str,
    precision: str,
    output_format: str,
    output: Path | None,
    confusion: Path | None,
    plot: Path | None,
    **chosen: Any,
) -> None:
    """Measure accuracy on seeded few-shot episodes of labelled images."""
    from edgefsl.evaluation import accuracy_report
    from edgefsl.evaluation.accuracy import evaluate
    from edgefsl.evaluation.embedding import embed_classes, without_copies
    from edgefsl.evaluation.episodes import Protocol
    from edgefsl.images.datasets import labelled_images
    from edgefsl.reporting.plots import check_plot

    solvers = _solvers(chosen)
    mixes = MIXES if "all" in chosen["mix"] else chosen["mix"]
    protocols = [
        Protocol(ways, shots, chosen["queries"], mix, chosen["episodes"], chosen["seed"])
        for ways, shots, mix in product(chosen["ways"], chosen["shots"], mixes)
    ]
    counts = confusion if confusion and confusion.suffix.lower() == ".csv" else None
    for path in filter(None, [plot, None if counts else confusion]):
        check_plot(path)
    classes = labelled_images(data, split)
    inputs = [
        *filter(None, [split]),
        *map(Path, model),
        *(path for paths in classes.values() for path in paths),
    ]
    refuse_to_overwrite([output, confusion, plot], inputs)
    classes = without_copies(classes)
    for protocol in protocols:
        protocol.check({name: len(paths) for name, paths in classes.items()})

    results: list[tuple[str, Result]] = []
    with open_output(output) as stream:
        for name in dict.fromkeys(model):
            with open_encoder(name, backend, precision) as encoder:
                features, labels, errors = embed_classes(encoder, classes, progress=True)
                kernel = encoder.backend.kernel
            for error in errors:
                log.error("Left out %s", error)
            for protocol in protocols:
                protocol.check({name: int((labels == place).sum()) for place, name in enumerate(classes)})
            found = evaluate(features, labels, protocols, solvers, kernel=kernel, progress=True)
            results += [(name, result) for result in found]
        _write(results, output_format, stream)

    if counts:
        with open_output(counts) as stream:
            accuracy_report.write_confusion(results[0][1], list(classes), stream)
    elif confusion:
        accuracy_report.plot_confusion(results[0][1], list(classes), confusion)
    if plot:
        accuracy_report.plot_by_shots(results, plot)
    if errors:
        raise SystemExit(1)


def _solvers(chosen: dict[str, Any]) -> list["SolverOptions"]:
    from edgefsl.solvers import SolverOptions

    if chosen["plain_loss"] and "cosine" not in chosen["solver"]:
        raise click.UsageError("--plain-loss is an option of --solver cosine")
    solvers = []
    for name in chosen["solver"]:
        priors = chosen["prior"] if SolverOptions(name).takes_prior else PRIORS[:1]
        losses = [False, True] if name == "cosine" and chosen["plain_loss"] else [False]
        iterations = None if name == "prototype" else chosen["iterations"]
        for prior, plain in product(priors, losses):
            solvers.append(SolverOptions(name, prior, iterations, chosen["tolerance"], plain))
    return solvers


def _write(results: Sequence[tuple[str, "Result"]], output_format: str, stream: TextIO) -> None:
    from edgefsl._util.text import spreadsheet_cell
    from edgefsl.evaluation.accuracy_report import record, solver_name

    records = [record(model, result) for model, result in results]
    if output_format == "json":
        print(json.dumps(records, indent=2), file=stream)
    elif output_format == "csv":
        writer = csv.DictWriter(stream, list(records[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows({**row, "model": spreadsheet_cell(row["model"])} for row in records)
    else:
        rows = [
            [
                *(row[field] for field in ("model", "ways", "shots", "mix")),
                solver_name(result.options),
                *(
                    f"{100 * row[name]:.2f} ± {100 * row[f'{name}_interval']:.2f}"
                    for name in ("accuracy", "recall")
                ),
                f"{row['calibration_error']:.3f}",
                f"{100 * row['confident_accuracy']:.2f}",
            ]
            for row, (_, result) in zip(records, results, strict=True)
        ]
        headers = ["model", "ways", "shots", "mix", "solver", "accuracy %", "recall %", "ECE", "surest 4/5 %"]
        print(table(rows, headers), file=stream)

"""`edgefsl evaluate`."""

import json
import logging
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click
from click.core import ParameterSource

from edgefsl._util.choices import DEFAULT_MODEL, PRIORS, SOLVERS
from edgefsl._util.kinds import Kind
from edgefsl.cli import options
from edgefsl.cli.models import open_classifier, open_encoder
from edgefsl.cli.output import OutputFile, open_output, table
from edgefsl.evaluation import MIXES
from edgefsl.reporting.records import write_rows

if TYPE_CHECKING:
    import numpy as np

    from edgefsl.evaluation.accuracy import ProtocolResult
    from edgefsl.evaluation.scorecard import Scorecard
    from edgefsl.images.datasets import Classes
    from edgefsl.solvers import SolverOptions

log = logging.getLogger(__name__)

EPISODE_OPTIONS = "ways shots queries mix episodes seed solver prior iterations tolerance plain_loss".split()  # noqa: SIM905
SCORECARD_NAMES = {"to_reject": "to reject", "falsely_rejected": "falsely rejected", "auroc": "AUROC"}
RESULT_HEADERS = ("model", "ways", "shots", "mix", "solver", "accuracy %", "recall %", "ECE", "surest 4/5 %")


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
@click.option("--data", type=options.EXISTING, required=True, help="Class folders, or a CSV of labels.")
@click.option(
    "--support",
    type=options.EXISTING,
    **options.ONCE,
    metavar="FILE|DIR",
    help="Score this classifier, in place of episodes.",
)
@options.settings_options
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
    metavar="NAME|FILE",
    help=f"Repeat it to compare backbones.  [default: the saved classifier's, or {DEFAULT_MODEL}]",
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
    "--confusion",
    type=OutputFile(Kind.PLOT, csv=Kind.TEXT),
    help="Save the first row's confusion matrix: a plot or .csv.",
)
@click.option(
    "--plot", type=OutputFile(Kind.PLOT), help="Plot accuracy by shots, or missed against falsely rejected."
)
def command(data: Path, split: Path | None, support: Path | None, **chosen: Any) -> None:
    """Measure accuracy on labelled images: in seeded few-shot episodes, or of one classifier."""
    from edgefsl.images.datasets import labelled_images
    from edgefsl.reporting.plots import check_plot

    settings, source_of = options.pop_settings(chosen), click.get_current_context().get_parameter_source
    if support is None and settings:
        raise click.UsageError(f"--{next(iter(settings)).replace('_', '-')} needs --support")
    given = [name for name in EPISODE_OPTIONS if source_of(name) is not ParameterSource.DEFAULT]
    if support and (given or len(chosen["model"]) > 1):
        option = given[0].replace("_", "-") if given else "model, repeated,"
        raise click.UsageError(f"--{option} is for episodes, and --support scores one classifier")
    if chosen["plot"]:
        check_plot(chosen["plot"])
    if chosen["confusion"] and chosen["confusion"].suffix.lower() != ".csv":
        check_plot(chosen["confusion"])
    classes = labelled_images(data, split)
    unreadable = _score(support, settings, classes, chosen) if support else _run_episodes(classes, chosen)
    if unreadable:
        raise SystemExit(1)


def _run_episodes(classes: "Classes", chosen: dict[str, Any]) -> int:
    """Write the results, and return the number of unreadable images."""
    from edgefsl.evaluation.accuracy import embed_classes, evaluate, plot_by_shots, without_copies
    from edgefsl.evaluation.episodes import Protocol

    solvers = _solvers(chosen)
    mixes = MIXES if "all" in chosen["mix"] else chosen["mix"]
    protocols = [
        Protocol(ways, shots, chosen["queries"], mix, chosen["episodes"], chosen["seed"])
        for ways, shots, mix in product(chosen["ways"], chosen["shots"], mixes)
    ]
    classes = without_copies(classes)
    for protocol in protocols:
        protocol.check({name: len(paths) for name, paths in classes.items()})

    results: list[tuple[str, ProtocolResult]] = []
    with open_output(chosen["output"]) as stream:
        for name in dict.fromkeys(chosen["model"] or [DEFAULT_MODEL]):
            with open_encoder(name, chosen["backend"], chosen["precision"]) as encoder:
                features, labels, errors = embed_classes(encoder, classes, progress=True)
                kernel = encoder.backend.kernel
            for error in errors:
                log.error("Left out %s", error)
            for protocol in protocols:
                protocol.check({name: int((labels == place).sum()) for place, name in enumerate(classes)})
            found = evaluate(features, labels, protocols, solvers, kernel=kernel, progress=True)
            results += [(name, result) for result in found]
        _write(results, chosen["output_format"], stream)

    first = results[0][1]
    title = f"{first.solver_name}, {first.protocol}"
    _save_confusion(chosen["confusion"], first.scores.confusion, list(classes), list(classes), title)
    if chosen["plot"]:
        plot_by_shots(results, chosen["plot"])
    return len(errors)


def _score(support: Path, settings: dict[str, Any], classes: "Classes", chosen: dict[str, Any]) -> int:
    """Write one classifier's scorecard, and return the number of unreadable images."""
    from edgefsl.evaluation.scorecard import score_classifier

    opening = {"backend": chosen["backend"], "precision": chosen["precision"], "progress": True, **settings}
    with open_output(chosen["output"]) as stream:
        with open_classifier(support, next(iter(chosen["model"]), None), **opening) as classifier:
            card, unreadable = score_classifier(classifier, classes)
        for prediction in unreadable:
            log.error("Left out %s: %s", prediction.path, prediction.error)
        _write_scorecard(card, chosen["output_format"], stream)
    _save_confusion(chosen["confusion"], card.confusion, card.truths, card.answers, support.name)
    if chosen["plot"]:
        card.plot_trade_off(chosen["plot"])
    return len(unreadable)


def _write_scorecard(card: "Scorecard", output_format: str, stream: TextIO) -> None:
    record = card.record()
    if output_format == "json":
        rows = zip(card.truths, card.confusion.tolist(), strict=True)
        confusion = {truth: dict(zip(card.answers, counts, strict=True)) for truth, counts in rows}
        print(json.dumps(record | {"confusion": confusion}, indent=2), file=stream)
    elif output_format == "csv":
        write_rows(stream, [record, record.values()])
    else:
        figures = [
            (SCORECARD_NAMES.get(name, name), f"{value:.1%}" if isinstance(value, float) else value)
            for name, value in record.items()
            if value is not None
        ]
        headers, *matrix = _confusion_rows(card.confusion, card.truths, card.answers)
        print(table(figures), table(matrix, headers), sep="\n\n", file=stream)


def _confusion_rows(counts: "np.ndarray", truths: list[str], answers: list[str]) -> list[list[Any]]:
    return [["true class", *answers], *([truth, *row] for truth, row in zip(truths, counts, strict=True))]


def _save_confusion(
    path: Path | None, counts: "np.ndarray", truths: list[str], answers: list[str], title: str
) -> None:
    from edgefsl.reporting.plots import plot_confusion

    if path and path.suffix.lower() == ".csv":
        with open_output(path) as stream:
            write_rows(stream, _confusion_rows(counts, truths, answers))
    elif path:
        plot_confusion(counts, truths, answers, title, path)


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


def _write(results: Sequence[tuple[str, "ProtocolResult"]], output_format: str, stream: TextIO) -> None:
    records = [{"model": model, **result.record()} for model, result in results]
    if output_format == "json":
        print(json.dumps(records, indent=2), file=stream)
    elif output_format == "csv":
        write_rows(stream, [records[0], *(record.values() for record in records)])
    else:
        rows = []
        for model, result in results:
            protocol, scores = result.protocol, result.scores
            setting = model, protocol.ways, protocol.shots, protocol.mix, result.solver_name
            calibration = f"{scores.calibration_error:.3f}", f"{100 * scores.confident_accuracy:.2f}"
            rows.append([*setting, scores.accuracy.as_percent(), scores.recall.as_percent(), *calibration])
        print(table(rows, RESULT_HEADERS), file=stream)

"""`edgefsl bench`."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from edgefsl._util.kinds import Kind
from edgefsl.cli import options
from edgefsl.cli.models import ensure_bundle, open_encoder
from edgefsl.cli.output import OutputFile, open_output, table

log = logging.getLogger(__name__)


@click.command()
@click.option("--runs", type=click.IntRange(min=1), default=100, help="Timed runs.")
@click.option("--warmup", type=click.IntRange(min=0), default=100, help="Untimed runs before them.")
@click.option("--images", type=options.FOLDER, help="Time the images in this folder, not random pixels.")
@options.model_options
@options.solver_option
@options.prior_option
@options.iterations_option
@click.option(
    "--compare", is_flag=True, help="The paper's comparison: ResNet-18 at 150 iterations, MobileNet at 10."
)
@options.format_option("table", "json")
@options.output_option
@click.option("--plot", type=OutputFile(Kind.PLOT), help="Save a stacked bar chart of the three stages.")
def command(
    runs: int,
    warmup: int,
    images: Path | None,
    model: str,
    backend: str,
    precision: str,
    solver: str,
    prior: str,
    iterations: int | None,
    compare: bool,
    output_format: str,
    output: Path | None,
    plot: Path | None,
) -> None:
    """Time a 5-way 5-shot task of 100 images, by the paper's protocol."""
    from edgefsl.bench.latency import PAPER_COMPARISON, measure_latency
    from edgefsl.bench.report import make_report, plot_latency
    from edgefsl.images import find_images
    from edgefsl.reporting.plots import check_plot
    from edgefsl.solvers import SolverOptions

    for name in ("model", "solver", "prior", "iterations") if compare else ():
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--compare runs the paper's own settings, so it takes no --{name}")
    if plot:
        check_plot(plot)
    paths = find_images([images]) if images else []
    settings = PAPER_COMPARISON if compare else {model: SolverOptions(solver, prior, iterations)}
    with open_output(output) as stream:
        for name in settings:
            ensure_bundle(name)
        results = []
        for name, solving in settings.items():
            with open_encoder(name, backend, precision) as encoder:
                results.append(measure_latency(encoder, solving, paths, runs=runs, warmup=warmup))
        report = make_report(results, runs=runs, warmup=warmup)
        text = json.dumps(report, indent=2, default=asdict) if output_format == "json" else _text(report)
        print(text, file=stream)
    if any(result.energy and result.energy.throttling for result in results):
        log.warning("The board was throttling, so these figures are below its best")
    if plot:
        plot_latency(results, report["hardware"], plot)


def _text(report: dict[str, Any]) -> str:
    columns = [dict(result.rows()) for result in report["results"]]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [(name, *(column.get(name, "") for column in columns)) for name in names]
    protocol = "{ways}-way {shots}-shot, {queries} queries a class; {runs} runs after {warmup} to warm up"
    facts = [
        ("hardware", report["hardware"]),
        ("versions", ", ".join(f"{name} {version}" for name, version in report["versions"].items())),
        ("protocol", protocol.format(**report["protocol"])),
        ("peak memory", f"{report['peak_memory_mb']:.0f} MB"),
    ]
    if report["speedup"]:
        facts.append(("speed-up", f"{report['speedup']:.2f}×"))
    return f"{table(rows, ['', *(result.model for result in report['results'])])}\n\n{table(facts)}"

"""`edgefsl bench`."""

import json
import logging
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from edgefsl._util.kinds import Kind
from edgefsl.cli import options
from edgefsl.cli.models import ensure_bundle, open_encoder
from edgefsl.cli.output import OutputFile, open_output, table

if TYPE_CHECKING:
    from edgefsl.bench.latency import Latency
    from edgefsl.bench.report import LatencyReport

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

    if compare:
        _refuse_beside_compare("model", "solver", "prior", "iterations")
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
                results.append(
                    measure_latency(encoder, solving, paths, runs=runs, warmup=warmup, progress=True)
                )
        report = make_report(results, runs=runs, warmup=warmup)
        print(json.dumps(asdict(report), indent=2) if output_format == "json" else _text(report), file=stream)
    if any(result.energy and result.energy.throttling for result in results):
        log.warning("The board was throttling, so these figures are below its best")
    if plot:
        plot_latency(report, plot)


def _refuse_beside_compare(*names: str) -> None:
    for name in names:
        if click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT:
            raise click.UsageError(f"--compare runs the paper's own settings, so it takes no --{name}")


def _text(report: "LatencyReport") -> str:
    columns = [dict(_figures(result)) for result in report.results]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [(name, *(column.get(name, "") for column in columns)) for name in names]
    facts = [
        ("hardware", report.hardware),
        ("versions", ", ".join(f"{name} {version}" for name, version in report.versions.items())),
        ("protocol", "{ways}-way {shots}-shot, {queries} queries a class; "
                     "{runs} runs after {warmup} to warm up".format(**report.protocol)),
        ("peak memory", f"{report.peak_memory_mb:.0f} MB"),
    ]  # fmt: skip
    if report.speedup:
        facts.append(("speed-up", f"{report.speedup:.2f}×"))
    return f"{table(rows, ['', *(result.model for result in report.results)])}\n\n{table(facts)}"


def _figures(result: "Latency") -> Iterator[tuple[str, str]]:
    from edgefsl.bench.report import STAGES
    from edgefsl.solvers import SolverOptions

    yield "back end", result.runtime
    yield "images", f"{result.size} px"
    prior = f", {result.prior} prior" if SolverOptions(result.solver).takes_prior else ""
    yield "solver", f"{result.solver}{prior}, {result.iterations} iterations"
    yield "solved by", result.solved_by
    for name, field in (STAGES | {"mean": "mean_ms", "p50": "p50_ms", "p95": "p95_ms"}).items():
        yield name, f"{getattr(result, field):.3f} ms"
    yield "images a second", f"{result.images_per_second:,.0f}"
    if result.gpu_buffers_mb:
        yield "GPU buffers", f"{result.gpu_buffers_mb:.0f} MB"
    if result.energy:
        yield from result.energy.rows()

"""`edgefsl classify`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from edgefsl.cli import options
from edgefsl.cli.models import open_classifier
from edgefsl.cli.output import open_output, refuse_to_overwrite
from edgefsl.cli.results import WRITERS
from edgefsl.errors import InputError


@click.command()
@options.support_option
@click.option(
    "--query",
    type=click.Path(path_type=Path, readable=False),
    multiple=True,
    required=True,
    metavar="PATH...",
    help="Images, or folders of them at any depth.",
)
@click.argument("more_queries", nargs=-1, type=click.Path(path_type=Path, readable=False), metavar="")
@options.classifier_options
@options.verdict_options
@options.solver_options
@click.option(
    "--augment", type=click.IntRange(min=0), default=0, help="For cosine: altered copies an example."
)
@click.option("--plain-loss", is_flag=True, help="For cosine: leave out the self-compacting term.")
@options.format_option(*WRITERS)
@options.output_option
@click.option("--report", type=options.NEW_FILE, metavar="PAGE.html", help="Also write a page of thumbnails.")
def command(
    support: Path,
    query: tuple[Path, ...],
    more_queries: tuple[Path, ...],
    output_format: str,
    output: Path | None,
    report: Path | None,
    **settings: Any,
) -> None:
    """Label images from a few examples of each class."""
    from edgefsl.images import find_images

    paths = [*query, *more_queries]
    if not any(path.exists() for path in paths):
        raise click.BadParameter(f"{str(paths[0])!r} does not exist", param_hint="--query")
    images = find_images(paths)
    opening = {name: settings.pop(name) for name in ("model", "backend", "precision", "roi")}
    with open_classifier(support, **opening, progress=True) as classifier:
        examples = [Path(example.name) for example in classifier.examples]
        refuse_to_overwrite([output, report], [support, classifier.encoder.bundle.path, *examples, *images])
        with open_output(output) as stream:
            # The page comes first, because a reader of the rows may close the pipe.
            with open_output(report) if report else nullcontext() as page:
                predictions = classifier.predict(images, keep_going=True, **settings)
                if page:
                    from edgefsl.reporting.html import write_report

                    write_report(page, classifier.support, predictions)
            WRITERS[output_format](stream, predictions, classifier.classes)
    if unreadable := [prediction for prediction in predictions if prediction.error]:
        first = f"{unreadable[0].path}: {unreadable[0].error}"
        raise InputError(f"{len(unreadable)} of {len(predictions)} images could not be read, such as {first}")

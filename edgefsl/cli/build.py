"""`edgefsl build`."""

import logging
from pathlib import Path

import click

from edgefsl._util.text import printable
from edgefsl.cli import options
from edgefsl.cli.models import ready_model

log = logging.getLogger(__name__)


@click.command()
@click.option(
    "--support",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    **options.ONCE,
    help="A saved classifier. Build every engine that it needs.",
)
@click.option(
    "--model", metavar="NAME|FILE", help="The backbone or bundle.  [default: the classifier's, or mobilenet]"
)
@options.precision_option
@click.option(
    "--kernel",
    "capabilities",
    metavar="CAPABILITY",
    type=click.IntRange(50, 999),
    multiple=True,
    help="Only compile the solver kernel, into the package: 87 for Orin, 110 for Thor. Needs no GPU.",
)
def command(support: Path | None, model: str | None, precision: str, capabilities: tuple[int, ...]) -> None:
    """Build the TensorRT engines and the solver kernel ahead of their first use."""
    from edgefsl.backends.cuda.device import open_gpu
    from edgefsl.backends.cuda.solver import load_kernels
    from edgefsl.backends.cuda.solver.source import install_cubin
    from edgefsl.backends.selection import cache_engine
    from edgefsl.classifier import Classifier
    from edgefsl.errors import BackendError

    if capabilities and support:
        raise click.UsageError("--kernel compiles only the kernel, so it takes no --support")
    for capability in capabilities:
        print(printable(str(install_cubin(capability))))
    if capabilities:
        return
    open_gpu()  # before an export that would be of no use
    model = ready_model(model, support)
    print(printable(str(cache_engine(model, precision))))
    if support:
        with Classifier.load(support, model, backend="tensorrt", precision=precision) as classifier:
            classifier.prepare().activate()
    try:
        load_kernels()
    except BackendError as error:
        log.warning("The solver will run on NumPy: %s", error)

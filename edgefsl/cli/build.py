"""`edgefsl build`."""

import logging

import click

from edgefsl._util.text import printable
from edgefsl.cli import options
from edgefsl.cli.models import ensure_bundle

log = logging.getLogger(__name__)


@click.command()
@options.model_option
@options.precision_option
@click.option(
    "--kernel",
    "capabilities",
    metavar="CAPABILITY",
    type=click.IntRange(50, 999),
    multiple=True,
    help="Only compile the solver kernel, into the package: 87 for Orin, 110 for Thor. Needs no GPU.",
)
def command(model: str, precision: str, capabilities: tuple[int, ...]) -> None:
    """Build the TensorRT engine and the solver kernel ahead of their first use."""
    from edgefsl.backends.cuda.device import open_gpu
    from edgefsl.backends.cuda.solver import load_kernels
    from edgefsl.backends.cuda.solver.source import install_cubin
    from edgefsl.backends.selection import cache_engine
    from edgefsl.errors import BackendError

    for capability in capabilities:
        print(printable(str(install_cubin(capability))))
    if capabilities:
        return
    open_gpu()  # before an export that would be of no use
    ensure_bundle(model)
    print(printable(str(cache_engine(model, precision))))
    try:
        load_kernels()
    except BackendError as error:
        log.warning("The solver will run on NumPy: %s", error)

"""`edgefsl export`."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from edgefsl._util.choices import DEFAULT_MODEL
from edgefsl._util.kinds import Kind
from edgefsl._util.text import printable
from edgefsl.cli.options import FOLDER
from edgefsl.cli.output import OutputFile

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
size_option = click.option("--size", type=int, help="The input's side in pixels.  [default: the backbone's]")


@contextmanager
def export_extra() -> Iterator[None]:
    """Import edgefsl_export in this block, so that a missing extra is one clear error."""
    atexit.unregister(gc.freeze)  # without a last collection, torch's Triton prints 30 lines about leaks
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f'this command needs {error.name}, which is not installed: run pip install ".[cpu,export]" '
            'in the checkout, or ".[gpu,export]" on a server with a GPU'
        ) from error


@click.command()
@click.option(
    "--backbone",
    metavar="NAME",
    help="mobilenet, mobilenet-small, resnet18, dinov2-small, hrnet, spta-mobilenet, spta-resnet10, "
    "spta-resnet12, spta-resnet18, spta-wrn28-10, timm/NAME, hf-hub:OWNER/NAME or local-dir:FOLDER.  "
    "[default: the checkpoint's, or mobilenet]",
)
@click.option("--checkpoint", type=FILE, help="Weights from `train`, a state dict or safetensors.")
@size_option
@click.option(
    "--int8", type=FOLDER, help="Add an INT8 graph, calibrated and checked on this folder of classes."
)
@click.option(
    "--output", type=OutputFile(Kind.BUNDLE), help="[default: the cache, where --model NAME finds it]"
)
def command(
    backbone: str | None, checkpoint: Path | None, size: int | None, int8: Path | None, output: Path | None
) -> None:
    """Turn a backbone into a bundle, the one file that a device needs.

    Prints the bundle's path. Where TensorRT and a GPU are present, builds the engine too.
    mobilenet and mobilenet-small need no torch; everything else needs the export extra.
    """
    from edgefsl.backends.selection import prebuild_engine
    from edgefsl.bundle.cache import export_from_template

    plain = (checkpoint, size, int8) == (None, None, None)
    path = export_from_template(DEFAULT_MODEL if backbone is None else backbone, output) if plain else None
    if path is None:
        with export_extra():
            from edgefsl_export import export_bundle
        path = export_bundle(backbone, output, checkpoint=checkpoint, size=size, int8=int8)
    click.echo(printable(str(path)))
    prebuild_engine(path)

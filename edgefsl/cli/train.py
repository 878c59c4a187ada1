"""`edgefsl train`."""

from pathlib import Path
from typing import Any

import click

from edgefsl._util.text import printable
from edgefsl.cli.export import FILE, export_extra, size_option
from edgefsl.cli.options import EXISTING


@click.command()
@click.option(
    "--data", type=EXISTING, required=True, help="Class folders, split folders, or images with a labels CSV."
)
@click.option("--split", type=FILE, help="A CSV of image and label: train on these images of --data.")
@click.option(
    "--val-data", type=EXISTING, help="Other classes to validate on.  [default: a fifth of the classes]"
)
@click.option(
    "--val-split", type=FILE, help="A CSV of the validation images, in --val-data or else in --data."
)
@click.option(
    "--backbone", metavar="NAME", help="As `export` takes it.  [default: the checkpoint's, or mobilenet]"
)
@click.option("--checkpoint", type=FILE, help="Start from these weights.")
@click.option("--scratch", is_flag=True, help="Start from random weights, even where the hub has some.")
@size_option
@click.option("--method", type=click.Choice(["supcon", "self-compacting", "softmax"]), default="supcon")
@click.option(
    "--recipe",
    type=click.Choice(["auto", "paper", "adapt", "short"]),
    default="auto",
    help="Auto adapts pretrained weights, and else follows the papers unless --epochs is too few for them.",
)
@click.option("--linear-head", is_flag=True, help="For softmax: a linear head in place of the cosine head.")
@click.option("--epochs", type=click.IntRange(min=1), help="[default: the recipe's]")
@click.option(
    "--fine-tune-epochs", type=click.IntRange(min=0), help="For supcon; 0 skips the stage.  [default: 5]"
)
@click.option("--batch-size", type=click.IntRange(min=2), help="[default: the recipe's]")
@click.option("--learning-rate", type=float, help="[default: the recipe's]")
@click.option("--flip/--no-flip", default=True, help="Mirror images at random.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@click.option("--device", type=click.Choice(["auto", "cuda", "cpu"]), default="auto")
@click.option("--mixed/--no-mixed", default=None, help="Mixed precision.  [default: on a GPU]")
@click.option(
    "--workers", type=click.IntRange(min=0), help="Processes that augment.  [default: by the cores]"
)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The run's folder.  [default: runs/BACKBONE-METHOD]",
)
def command(
    data: Path,
    split: Path | None,
    val_data: Path | None,
    val_split: Path | None,
    backbone: str | None,
    checkpoint: Path | None,
    scratch: bool,
    size: int | None,
    device: str,
    mixed: bool | None,
    workers: int | None,
    output: Path | None,
    **choices: Any,
) -> None:
    """Train a backbone on your own classes.

    Prints the path of the best checkpoint, which `export --checkpoint` takes. The same command resumes a
    run that was stopped.
    """
    if scratch and checkpoint:
        raise click.UsageError("--scratch and --checkpoint each choose the starting weights: give one")
    from edgefsl.images.datasets import find_classes, labelled_images

    classes = find_classes(data, split)
    validation = labelled_images(val_data or data, val_split) if val_data or val_split else None
    with export_extra():
        from edgefsl_export.backbones import load_backbone
        from edgefsl_export.training import Hardware, Settings, train

    settings, hardware = Settings(**choices), Hardware.choose(device, mixed, workers)
    start = load_backbone(backbone, checkpoint, size, pretrained=not scratch, seed=settings.seed)
    output = output or Path("runs", f"{Path(start.name).name}-{settings.method}")
    best = train(start, classes, settings, output, validation=validation, hardware=hardware)
    click.echo(printable(str(best)))

"""`edgefsl serve`."""

import logging
import signal
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgefsl.cli import options
from edgefsl.cli.models import open_encoder, ready_model
from edgefsl.cli.watch import delivery_options, pop_source_options, refuse_extra_arguments, source_options
from edgefsl.errors import EdgeFSLError, InputError

if TYPE_CHECKING:
    from edgefsl.station.recipes import Recipes
    from edgefsl.station.serving import ClassifierFile

log = logging.getLogger(__name__)

DEFAULT_FILE = Path("classifier.fsl")


@click.command(context_settings={"allow_extra_args": True})
@click.option(
    "--support",
    type=click.Path(path_type=Path),
    **options.ONCE,
    metavar="FILE",
    help=f"The classifier to serve and to save to. It need not exist yet.  [default: {DEFAULT_FILE}]",
)
@click.option(
    "--recipes", type=options.FOLDER, **options.ONCE, help="Serve this folder's classifiers, one at a time."
)
@click.option(
    "--source", "sources", multiple=True, metavar="SOURCE", help="A camera, as for watch. Repeatable."
)
@source_options
@click.option("--loop", is_flag=True, help="Play a clip as if it were a camera: in real time, and for ever.")
@click.option(
    "--trigger-timeout",
    type=click.FloatRange(0, 60, min_open=True),
    default=2.0,
    metavar="SECONDS",
    help="How long a trigger waits for a new frame.",
)
@click.option("--modbus", type=click.IntRange(1, 65535), metavar="PORT", help="Answer a PLC over Modbus TCP.")
@click.option(
    "--modbus-allow", multiple=True, metavar="IP", help="A PLC that may connect from afar. Repeatable."
)
@click.option("--unlabelled", type=options.FOLDER, multiple=True, help="Images to group and ask about.")
@click.option("--host", default="127.0.0.1", help="Where to listen. Beyond loopback it needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free one.")
@click.option("--token", envvar="EDGEFSL_TOKEN", show_envvar=True, help="What every request must carry.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the log and uploads are kept.  [default: FILE.data, or DIR.data for recipes]",
)
@click.option(
    "--max-disk", type=click.IntRange(min=0), default=2000, metavar="MB", help="The most that they take."
)
@options.classifier_options
@options.settings_options
@delivery_options
def command(
    support: Path | None,
    recipes: Path | None,
    sources: tuple[str, ...],
    loop: bool,
    trigger_timeout: float,
    unlabelled: tuple[Path, ...],
    host: str,
    port: int,
    token: str | None,
    data_dir: Path | None,
    max_disk: int,
    model: str | None,
    backend: str,
    precision: str,
    **others: Any,
) -> None:
    """Serve a classifier over HTTP, with a page for teaching it."""
    refuse_extra_arguments()
    try:
        from edgefsl.service.server import Server, listen
    except ModuleNotFoundError as error:
        raise click.ClickException(f"serve needs {error.name}: install edgefsl's `serve` extra") from None
    from edgefsl.backends.tensorrt.builder import abandon_builds
    from edgefsl.images.discover import find_images
    from edgefsl.service.limits import MEGABYTE
    from edgefsl.service.outputs import open_outputs
    from edgefsl.service.teacher import Teacher
    from edgefsl.station.station import Station
    from edgefsl.video.sources import VideoSource

    settings, reading = options.pop_settings(others), pop_source_options(others)
    if recipes and (support or settings):
        raise click.UsageError("each recipe holds its own examples and settings: give --recipes none of them")
    path = recipes.resolve() if recipes else support or DEFAULT_FILE
    data_dir, half = data_dir or Path(f"{path}.data"), max_disk * MEGABYTE // 2
    videos = [VideoSource(source, repeat=loop, **reading) for source in sources]
    images = find_images(unlabelled)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, token))
        classifiers = (
            _open_recipes(stack, path, data_dir, model, backend, precision)
            if recipes
            else _open_file(stack, path, settings, model, backend, precision)
        )
        station = Station(classifiers, videos, trigger_seconds=trigger_timeout)
        outputs = stack.enter_context(open_outputs(station, data_dir, half, **others))
        stack.enter_context(closing(station))
        teacher = stack.enter_context(
            closing(Teacher(station, data_dir, half, images, outputs.broadcast.publish))
        )
        stack.callback(abandon_builds)  # or closing would wait minutes for a TensorRT engine
        station.start(outputs.sinks)
        server = Server(station, teacher, outputs, token)
        # uvicorn raises a signal again once it has stopped, which would end the process before this block.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        address = f"[{host}]" if ":" in host else host
        log.info("Serving %s at http://%s:%d/", path, address, listener.getsockname()[1])
        server.run([listener])


def _open_file(
    stack: ExitStack, path: Path, settings: dict[str, Any], model: str | None, backend: str, precision: str
) -> "ClassifierFile":
    from edgefsl._util.files import file_version
    from edgefsl.classifier import Classifier
    from edgefsl.images.datasets import is_dataset
    from edgefsl.station.serving import ClassifierFile

    if path.exists() and is_dataset(path):
        raise InputError(
            "serve saves what it is taught, so it needs a file: "
            f"make one with `edgefsl enroll --support {path} --output {DEFAULT_FILE}`"
        )
    version = file_version(path)
    classifier = Classifier.open(
        path, ready_model(model, path), backend=backend, precision=precision, **settings
    )
    return ClassifierFile(path, stack.enter_context(classifier), settings, version)


def _open_recipes(
    stack: ExitStack, folder: Path, data_dir: Path, model: str | None, backend: str, precision: str
) -> "Recipes":
    """The recipes share one model: the one that is named, or else that of most of them."""
    from edgefsl.station.recipes import Recipes, recipe_files
    from edgefsl.support.storage import saved_model

    if not (files := recipe_files(folder)):
        raise InputError(
            f"{folder} has no recipes: make one with `edgefsl enroll --output {folder}/1-NAME.fsl`"
        )
    models: Counter[str] = Counter()
    for path in files.values():
        with suppress(EdgeFSLError, OSError):  # a damaged recipe is listed with its error
            models[saved_model(path)] += 1
    model = ready_model(model or max(models, key=models.__getitem__, default=None), None)
    return Recipes(folder, stack.enter_context(open_encoder(model, backend, precision)), data_dir / "recipe")

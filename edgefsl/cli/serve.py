"""`edgefsl serve`."""

import logging
import signal
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgefsl.cli import options
from edgefsl.cli.models import ready_model
from edgefsl.cli.watch import delivery_options, refuse_extra_arguments, source_options
from edgefsl.errors import InputError

if TYPE_CHECKING:
    from edgefsl.video.reloading import ClassifierFile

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
    "--source", "sources", multiple=True, metavar="SOURCE", help="A camera, as for watch. Repeatable."
)
@source_options
@click.option("--loop", is_flag=True, help="Play a clip as if it were a camera: in real time, and for ever.")
@click.option("--unlabelled", type=options.FOLDER, multiple=True, help="Images to group and ask about.")
@click.option("--host", default="127.0.0.1", help="Where to listen. Beyond loopback it needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free one.")
@click.option("--token", envvar="EDGEFSL_TOKEN", show_envvar=True, help="What every request must carry.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where events' frames and uploads are kept.  [default: FILE.data]",
)
@click.option(
    "--max-disk", type=click.IntRange(min=0), default=2000, metavar="MB", help="The most that they take."
)
@options.classifier_options
@options.verdict_options
@options.idle_option
@delivery_options
def command(
    support: Path | None,
    sources: tuple[str, ...],
    camera_size: tuple[int, int] | None,
    interval: float,
    follow: bool | None,
    loop: bool,
    unlabelled: tuple[Path, ...],
    host: str,
    port: int,
    token: str | None,
    data_dir: Path | None,
    max_disk: int,
    mqtt: str | None,
    webhook: str | None,
    **opening: Any,
) -> None:
    """Serve a classifier over HTTP, with a page for teaching it."""
    refuse_extra_arguments()
    try:
        from edgefsl.service.app import Server, listen
    except ModuleNotFoundError as error:
        raise click.ClickException(f"serve needs {error.name}: install edgefsl's `serve` extra") from None
    from edgefsl.images.discover import find_images
    from edgefsl.service.delivery import open_deliveries
    from edgefsl.service.limits import MEGABYTE
    from edgefsl.service.station import Station
    from edgefsl.video.sources import VideoSource

    path = support or DEFAULT_FILE
    videos = [VideoSource(source, camera_size, interval, follow, repeat=loop) for source in sources]
    images = find_images(unlabelled)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, token))
        deliveries = stack.enter_context(open_deliveries(mqtt, webhook))
        file = _open_file(path, **opening)
        stack.enter_context(file.classifier)
        station = Station(
            file, data_dir or Path(f"{path}.data"), max_disk * MEGABYTE, videos, deliveries, images
        )
        server = Server(stack.enter_context(closing(station)), token)
        # uvicorn raises a signal again once it has stopped, which would end the process before this block.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        address = f"[{host}]" if ":" in host else host
        log.info("Serving %s at http://%s:%d/", path, address, listener.getsockname()[1])
        server.run([listener])


def _open_file(
    path: Path, model: str | None, backend: str, precision: str, **settings: Any
) -> "ClassifierFile":
    from edgefsl._util.files import file_version
    from edgefsl.classifier import Classifier
    from edgefsl.images.datasets import is_dataset
    from edgefsl.video.reloading import ClassifierFile

    if path.exists() and is_dataset(path):
        raise InputError(
            "serve saves what it is taught, so it needs a file: "
            f"make one with `edgefsl enroll --support {path} --output {DEFAULT_FILE}`"
        )
    given = options.pop_settings(settings) | settings  # what is left is the roi
    version = file_version(path)
    classifier = Classifier.open(
        path, ready_model(model, path), backend=backend, precision=precision, **given
    )
    classifier.prepare()
    return ClassifierFile(path, classifier, Classifier.prepare, given, version)

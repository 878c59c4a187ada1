"""`edgefsl watch`."""

import logging
import re
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgefsl.cli import options
from edgefsl.cli.models import is_saved, open_classifier
from edgefsl.errors import InputError

if TYPE_CHECKING:
    from edgefsl.inference.fitted import Fitted
    from edgefsl.prediction import Prediction
    from edgefsl.station.results import Sink
    from edgefsl.station.station import Station
    from edgefsl.video.frames import Frame

log = logging.getLogger(__name__)

MAX_LOG_BYTES = 100_000_000  # of the events that are kept for delivery


def _parse_size(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    if text is None:
        return None
    if size := re.fullmatch(r"([1-9][0-9]{0,4})[xX×]([1-9][0-9]{0,4})", text):
        return int(size[1]), int(size[2])
    raise click.BadParameter(f"{text!r} is not WIDTHxHEIGHT in pixels, such as 1280x720")


source_options = options.combine(
    click.option(
        "--camera-size", metavar="WxH", callback=_parse_size, help="The resolution to ask of a camera."
    ),
    click.option(
        "--interval", type=click.FloatRange(0, 86400), default=0.0, help="Use one frame in this many seconds."
    ),
    click.option(
        "--follow/--no-follow",
        default=None,
        help="Wait for files to arrive in a folder.  [default: unless it holds clips]",
    ),
    click.option("--new-only", is_flag=True, help="Leave out the files that a folder holds at the start."),
    click.option("--recursive", is_flag=True, help="Take the files of a folder's subfolders too."),
)
delivery_options = options.combine(
    click.option("--mqtt", metavar="URL", help="Publish events to mqtt[s]://USER:PASSWORD@HOST:PORT/TOPIC."),
    click.option("--webhook", metavar="URL", help="Post events to this address."),
    click.option(
        "--home-assistant", is_flag=True, help="With --mqtt, make the cameras appear in Home Assistant."
    ),
)


@click.command(context_settings={"allow_extra_args": True})
@options.support_option
@options.source_option(required=True)
@source_options
@options.classifier_options
@options.settings_options
@click.option("--events", is_flag=True, help="Give one line for each part, not for each frame.")
@delivery_options
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where events wait for --mqtt and --webhook.  [default: in the user's state folder]",
)
@click.option("--frames", "limit", type=click.IntRange(min=1), help="Stop after this many.")
@click.option(
    "--save", "labels", multiple=True, metavar="LABEL", help="Save frames with this label. Repeatable."
)
@click.option(
    "--save-status",
    "statuses",
    multiple=True,
    type=click.Choice(["unknown", "review"]),
    help="Save frames with this status. Repeatable.",
)
@click.option(
    "--save-dir", type=click.Path(file_okay=False, path_type=Path), default="frames", help="Where to."
)
def command(
    support: Path,
    source: str,
    model: str | None,
    backend: str,
    precision: str,
    events: bool,
    mqtt: str | None,
    webhook: str | None,
    home_assistant: bool,
    data_dir: Path | None,
    limit: int | None,
    labels: tuple[str, ...],
    statuses: tuple[str, ...],
    save_dir: Path,
    **others: Any,
) -> None:
    """Label a camera's or a video's frames: one JSON line a frame, or a part."""
    from edgefsl._util.files import file_version
    from edgefsl.station.serving import ClassifierFile
    from edgefsl.station.sinks.saving import Saving
    from edgefsl.station.sinks.stdout import Stdout
    from edgefsl.station.station import Station
    from edgefsl.video.sources import VideoSource

    refuse_extra_arguments()
    delivers, saves = mqtt is not None or webhook is not None or home_assistant, bool(labels or statuses)
    if data_dir and not delivers:
        raise click.UsageError("--data-dir needs --mqtt or --webhook")
    events = events or delivers
    video = VideoSource(source, **pop_source_options(others))
    settings, version = options.pop_settings(others), file_version(support)
    with ExitStack() as stack:
        classifier = open_classifier(
            support, model, backend=backend, precision=precision, batch_size=1, **settings
        )
        stack.enter_context(classifier)
        if idle := classifier.support.settings.idle:
            classifier.support.of_class(idle)  # refuses a class with no examples
        file = ClassifierFile(support if is_saved(support) else None, classifier, settings, version)
        if obstacle := file.served.fitted.obstacle:
            raise InputError(obstacle)
        station = Station(file, [video], events=events, keep_trying=False, whole_frames=saves)
        sinks: list[Sink] = [Stdout(notices=events)]
        if delivers:
            folder = data_dir or _state_folder(support, source)
            sinks.append(stack.enter_context(_delivering(station, folder, mqtt, webhook, home_assistant)))
        if saves:
            is_chosen = _chooser(station.fitted, labels, statuses)
            sinks = [stack.enter_context(closing(Saving(save_dir, is_chosen, sinks)))]
        _run(stack.enter_context(closing(station)), sinks, limit)


def refuse_extra_arguments() -> None:
    """Click's own refusal would show them, and they may be the end of a password."""
    if click.get_current_context().args:
        raise click.UsageError("there are extra arguments: put quotes round a value that holds spaces")


def pop_source_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Take `source_options` out of a command's arguments, as keywords of `VideoSource`."""
    taken = {name: arguments.pop(name) for name in ("interval", "follow", "new_only", "recursive")}
    return taken | {"resolution": arguments.pop("camera_size")}


def _state_folder(support: Path, source: str) -> Path:
    """A folder that the same command finds again after a restart, and that no other camera shares."""
    import hashlib

    import platformdirs

    key = ascii((Path.cwd(), support, source)).encode()
    return platformdirs.user_state_path("edgefsl") / hashlib.sha256(key).hexdigest()[:16]


@contextmanager
def _delivering(
    station: "Station", folder: Path, mqtt: str | None, webhook: str | None, home_assistant: bool
) -> "Iterator[Sink]":
    """A log of events, from which they are delivered."""
    from edgefsl.station.log import Log
    from edgefsl.station.sinks.delivery import open_deliveries

    with (
        closing(Log(folder, MAX_LOG_BYTES, images=False)) as kept,
        open_deliveries(station, kept, mqtt, webhook, home_assistant),
    ):
        yield kept


def _chooser(
    fitted: "Fitted", labels: tuple[str, ...], statuses: tuple[str, ...]
) -> "Callable[[Prediction], bool]":
    """A test of whether a prediction, or any of its objects, has one of these labels or statuses."""
    settings = fitted.support.settings
    if "unknown" in statuses and not (settings.reject or fitted.inspects):
        raise click.UsageError("--save-status unknown needs --reject or --normal")
    if "review" in statuses and not (settings.min_confidence or fitted.gives_verdict):
        raise click.UsageError("--save-status review needs --min-confidence or --normal")
    classes = {fitted.support.of_class(label)[0].label for label in labels}
    return lambda whole: any(
        one.label in classes or one.status in statuses for one in (whole, *whole.objects)
    )


def _run(station: "Station", sinks: "list[Sink]", limit: int | None) -> None:
    from edgefsl.video.frames import Still

    latencies, unreadable = Latencies(), 0

    def count(frame: "Frame", error: str | None, latency_ms: float) -> None:
        nonlocal unreadable
        if error and isinstance(frame, Still):
            log.warning("%s: %s", frame.file, error)
            unreadable += 1
        elif error and not latencies:  # a later one leaves the station not ready
            raise InputError(f"frame {frame.number} of {frame.source}: {error}")
        latencies.add(latency_ms)
        if len(latencies) == limit:
            station.stop()

    def stop(number: int, frame: object) -> None:
        """Ctrl-C or SIGTERM ends the run in good order, and a second one ends it at once."""
        station.stop()
        signal.signal(number, signal.default_int_handler)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    try:
        station.run(sinks, count)
    finally:
        if latencies:
            p50, p99, dropped = latencies.percentile(50), latencies.percentile(99), station.cameras[0].dropped
            log.info("%d frames, %d dropped; latency p50 %g ms, p99 %g ms", len(latencies), dropped, p50, p99)
    if unreadable:
        raise InputError(f"{unreadable} of the images could not be read")


class Latencies:
    """Percentiles of a run of any length, in fixed memory."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()
        self._total = 0

    def add(self, milliseconds: float) -> None:
        self._counts[float(f"{milliseconds:.3g}")] += 1  # three digits make at most 900 bins a decade
        self._total += 1

    def __len__(self) -> int:
        return self._total

    def percentile(self, percent: float) -> float:
        values = sorted(self._counts)
        running = accumulate(self._counts[value] for value in values)
        rank = len(self) * percent / 100
        return next(value for value, seen in zip(values, running, strict=True) if seen >= rank)

"""`edgefsl watch`."""

import json
import logging
import re
import signal
from collections import Counter
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgefsl.cli import options
from edgefsl.cli.models import open_classifier
from edgefsl.errors import InputError

if TYPE_CHECKING:
    from edgefsl.classifier import Classifier
    from edgefsl.prediction import Prediction
    from edgefsl.service.delivery import Delivery
    from edgefsl.video.frames import Frame
    from edgefsl.video.watcher import Watcher

log = logging.getLogger(__name__)

Saver = Callable[["Frame", "Prediction"], str | None]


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
)
delivery_options = options.combine(
    click.option("--mqtt", metavar="URL", help="Publish events to mqtt[s]://USER:PASSWORD@HOST:PORT/TOPIC."),
    click.option("--webhook", metavar="URL", help="Post events to this address."),
)


@click.command(context_settings={"allow_extra_args": True})
@options.support_option
@options.source_option(required=True)
@source_options
@options.classifier_options
@options.verdict_options
@click.option("--events", is_flag=True, help="Give one line for each part, not for each frame.")
@options.idle_option
@delivery_options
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
    camera_size: tuple[int, int] | None,
    interval: float,
    follow: bool | None,
    model: str | None,
    backend: str,
    precision: str,
    events: bool,
    mqtt: str | None,
    webhook: str | None,
    limit: int | None,
    labels: tuple[str, ...],
    statuses: tuple[str, ...],
    save_dir: Path,
    **settings: Any,
) -> None:
    """Label a camera's or a video's frames: one JSON line a frame, or a part."""
    from edgefsl._util.files import file_version
    from edgefsl.service.delivery import open_deliveries
    from edgefsl.video.reloading import ClassifierFile
    from edgefsl.video.sources import VideoSource
    from edgefsl.video.watcher import Watcher

    refuse_extra_arguments()
    events = events or mqtt is not None or webhook is not None
    video = VideoSource(source, camera_size, interval, follow)
    given = options.pop_settings(settings) | settings  # what is left is the roi
    version = file_version(support)

    def predict(images: list[Any]) -> "list[Prediction]":
        return current.classifier.predict(images, alone=True, keep_going=True)

    def prepare(classifier: "Classifier") -> None:
        """Refuse a classifier that cannot do the job, or set the watcher up for it."""
        if idle := classifier.support.settings.idle:
            classifier.support.of_class(idle)
        frame = watcher.feeds[0].latest
        classifier.predict([frame.content()] if frame and not frame.file else [], alone=True)
        watcher.idle = classifier.support.idle
        watcher.downscale_for(classifier, keep_whole=bool(labels or statuses))
        watcher.refresh()

    with (
        open_deliveries(mqtt, webhook) as deliveries,
        open_classifier(support, model, backend=backend, precision=precision, batch_size=1, **given) as first,
    ):
        current = ClassifierFile(support, first, prepare, given, version)
        watcher = Watcher([video], predict, events=events, before_step=current.poll)
        prepare(first)
        save = _saver(first, save_dir, labels, statuses)
        _stop_on_signals(watcher)
        with watcher:
            _print_results(watcher, events, limit, save, deliveries)


def refuse_extra_arguments() -> None:
    """Click's own refusal would show them, and they may be the end of a password."""
    if click.get_current_context().args:
        raise click.UsageError("there are extra arguments: put quotes round a value that holds spaces")


def _saver(
    classifier: "Classifier", folder: Path, labels: tuple[str, ...], statuses: tuple[str, ...]
) -> Saver:
    """A function that saves a frame if it has one of these labels or statuses, and returns its path."""
    from edgefsl.video.saving import save_frame

    support = classifier.support
    if "unknown" in statuses and not (support.settings.reject or classifier.normal):
        raise click.UsageError("--save-status unknown needs --reject or --normal")
    if "review" in statuses and not support.settings.min_confidence:
        raise click.UsageError("--save-status review needs --min-confidence")
    classes = {support.of_class(label)[0].label for label in labels}
    if labels or statuses:
        folder.mkdir(parents=True, exist_ok=True)  # fail now, not at the first defect

    def save(frame: "Frame", prediction: "Prediction") -> str | None:
        is_chosen = prediction.label in classes or prediction.status in statuses
        return str(save_frame(folder, frame, prediction.label)) if is_chosen else None

    return save


def _stop_on_signals(watcher: "Watcher") -> None:
    """Ctrl-C or SIGTERM ends the run in good order, and a second one ends it at once."""

    def stop(number: int, frame: object) -> None:
        watcher.stop()
        signal.signal(number, signal.default_int_handler)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)


def _print_results(
    watcher: "Watcher", events: bool, limit: int | None, save: Saver, deliveries: "list[Delivery]"
) -> None:
    from edgefsl.video.frames import Still
    from edgefsl.video.watcher import Alarm, Observation

    latencies, unreadable = Latencies(), 0
    try:
        for result in watcher:
            if isinstance(result, Observation):
                latencies.add(result.latency_ms)
                if len(latencies) == limit:
                    watcher.stop()
                if error := result.prediction and result.prediction.error:
                    if not isinstance(result.frame, Still):
                        raise InputError(f"frame {result.frame.number} of {result.frame.source}: {error}")
                    log.warning("%s: %s", result.frame.file, error)
                    unreadable += 1
            if isinstance(result, Observation) == events:
                continue
            record = result.to_dict()
            if not isinstance(result, Alarm) and result.prediction:
                record["saved"] = save(result.frame, result.prediction)
            click.echo(json.dumps(record))
            for delivery in deliveries:
                delivery.put(record)
    finally:
        if latencies:
            p50, p99, dropped = latencies.percentile(50), latencies.percentile(99), watcher.feeds[0].dropped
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

"""`edgefsl watch`."""

import json
import logging
import signal
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgefsl.cli import options
from edgefsl.cli.models import open_classifier
from edgefsl.reporting.records import record

if TYPE_CHECKING:
    from edgefsl.prediction import Prediction
    from edgefsl.video.frames import Frame
    from edgefsl.video.latencies import Latencies

log = logging.getLogger(__name__)


@click.command()
@options.support_option
@options.source_option(required=True)
@options.classifier_options
@options.verdict_options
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
    reject: bool,
    min_confidence: float,
    limit: int | None,
    labels: tuple[str, ...],
    statuses: tuple[str, ...],
    save_dir: Path,
    **opening: Any,
) -> None:
    """Label a camera's or a video's frames, one JSON line each."""
    from edgefsl.video.capture import VideoSource
    from edgefsl.video.frames import frames
    from edgefsl.video.latencies import Latencies
    from edgefsl.video.saving import FrameSaver

    if "unknown" in statuses and not reject:
        raise click.UsageError("--save-status unknown needs --reject")
    if "review" in statuses and not min_confidence:
        raise click.UsageError("--save-status review needs --min-confidence")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a service is stopped as Ctrl-C stops a user
    latencies, seen = Latencies(), 0
    with open_classifier(support, **opening) as classifier, ExitStack() as ending:
        ending.callback(lambda: _summarise(latencies, seen))
        judge = partial(classifier.predict, reject=reject, min_confidence=min_confidence, alone=True)
        judge([])  # refuses bad rules before the camera opens
        saver = FrameSaver(
            save_dir, {classifier.support.of_class(name)[0].label for name in labels}, statuses
        )
        if labels or statuses:
            save_dir.mkdir(parents=True, exist_ok=True)  # fail now, not at the first defect
        with suppress(KeyboardInterrupt), closing(frames(VideoSource(source))) as stream:
            for frame in islice(stream, limit):
                [prediction] = judge(frame.source())
                milliseconds = 1000 * (time.perf_counter() - frame.clock)
                latencies.add(milliseconds)
                seen = frame.number + 1
                click.echo(_line(frame, prediction, milliseconds, saver.save_if_chosen(frame, prediction)))


def _line(frame: "Frame", prediction: "Prediction", milliseconds: float, saved: Path | None) -> str:
    answer = {name: value for name, value in record(prediction).items() if name not in ("path", "error")}
    return json.dumps(
        {
            "frame": frame.number,
            "captured": frame.captured.isoformat(timespec="milliseconds"),
            **answer,
            "latency_ms": round(milliseconds, 2),
            "saved": saved and str(saved),
        }
    )


def _summarise(latencies: "Latencies", seen: int) -> None:
    if latencies:
        p50, p99 = latencies.percentile(50), latencies.percentile(99)
        log.info(
            "%d frames, %d dropped; latency p50 %g ms, p99 %g ms",
            len(latencies),
            seen - len(latencies),
            p50,
            p99,
        )

"""`edgefsl enroll`."""

import logging
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgefsl._util.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Kind
from edgefsl.cli import options
from edgefsl.cli.models import is_saved, ready_model
from edgefsl.cli.output import OutputFile, table
from edgefsl.errors import InputError

if TYPE_CHECKING:
    from edgefsl.classifier import Classifier
    from edgefsl.support.support_set import SupportSet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Changes:
    """What the command line asks to change."""

    support: Path | None
    label: str | None
    images: tuple[Path, ...]
    source: str | None
    frames: int
    interval: float
    remove: tuple[str, ...]
    remove_example: tuple[str, ...]
    adapt: Path | None
    calibrate: Path | None
    roi: tuple[int, ...] | None
    settings: dict[str, Any]

    def __post_init__(self) -> None:
        if self.label is not None and _names_a_file(self.label):
            raise click.UsageError(
                f"--add takes the label first, and {self.label!r} is a file: --add LABEL IMAGES"
            )
        if (self.label is not None) != bool(self.images or self.source):
            raise click.UsageError("--add LABEL and its images, or its --source, go together")

    @property
    def adds(self) -> bool:
        return self.support is not None or self.label is not None

    def __bool__(self) -> bool:
        return self.adds or any(
            (self.remove, self.remove_example, self.adapt, self.calibrate, self.roi, self.settings)
        )


@click.command()
@click.option(
    "--output", type=OutputFile(Kind.CLASSIFIER), required=True, help="The classifier file to make or change."
)
@click.option(
    "--support",
    type=options.EXISTING,
    **options.ONCE,
    metavar="DIR|FILE",
    help="Add a folder of labelled images, or another classifier's examples.",
)
@click.option(
    "--add",
    "label",
    **options.ONCE,
    metavar="LABEL",
    help="Add or move IMAGES, or add frames from --source, to this class.",
)
@click.argument("images", nargs=-1, type=options.EXISTING)
@options.source_option(required=False)
@click.option("--frames", type=click.IntRange(1, 1000), default=5, help="How many to take from --source.")
@click.option("--interval", type=click.FloatRange(0, 3600), default=1.0, help="Seconds between those frames.")
@click.option("--remove", multiple=True, metavar="LABEL", help="Remove a class. Repeatable.")
@click.option("--remove-example", multiple=True, metavar="PATH|ID", help="Remove an example. Repeatable.")
@click.option(
    "--adapt",
    **options.ONCE,
    type=options.EXISTING,
    metavar="DIR",
    help="Learn once from unlabelled images.",
)
@click.option(
    "--calibrate",
    **options.ONCE,
    type=options.EXISTING,
    metavar="DIR",
    help="Set the threshold from labelled images.",
)
@click.option("--list", "listing", is_flag=True, help="List the settings and every example.")
@options.classifier_options
@options.verdict_options
@options.idle_option
def command(output: Path, listing: bool, **arguments: Any) -> None:
    """Save a classifier to a file, or change or list a saved one."""
    from edgefsl.support.storage import read_support

    opening = {name: arguments.pop(name) for name in ("model", "backend", "precision")}
    settings = options.pop_settings(arguments)
    changes = Changes(**arguments, settings=settings)
    if not (changes or listing):
        raise click.UsageError(
            "nothing to do: give --support, --add, --remove, --adapt, --calibrate or --list"
        )
    if not (changes.adds or output.exists()):
        raise InputError(f"there is no classifier at {output}: make one with --support DIR")
    support = _change(output, changes, **opening) if changes else read_support(output)
    click.echo(_examples_table(support) if listing else _classes_table(support))


def _names_a_file(label: str) -> bool:
    """Whether the label was left out, so that the shell put the first of the images in its place."""
    path = Path(label)
    if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        return True
    return bool(path.suffix or path.parent.name) and os.access(path, os.F_OK)


def _change(output: Path, changes: Changes, model: str | None, **opening: Any) -> "SupportSet":
    from edgefsl.classifier import Classifier
    from edgefsl.support.audit import doubts
    from edgefsl.support.storage import read_support

    donor = read_support(changes.support) if changes.support and is_saved(changes.support) else None
    is_new = not output.exists()
    model = ready_model(model, changes.support if is_new else output)
    with Classifier.open(
        output, model, reenroll=bool(donor), roi=changes.roi, progress=True, **opening
    ) as classifier:
        before = {example.id: example.label for example in classifier.examples}
        was_normal = classifier.normal
        if donor and is_new:
            classifier.configure(**vars(donor.settings))
            classifier.set_roi(changes.roi or donor.roi, donor.frame_size)
        classifier.configure(**changes.settings)
        for label in changes.remove:
            classifier.remove(label)
        for example in changes.remove_example:
            classifier.remove_example(example)
        if donor:
            classifier.add_examples(donor.examples)
        elif changes.support:
            classifier.add_folder(changes.support)
        if changes.label is not None:
            _add(classifier, changes.label, changes)
        if changes.adapt:
            classifier.adapt(changes.adapt)
        if "normal" in changes.settings:
            classifier.support.of_class(changes.settings["normal"])  # refuses a misspelt label
        if changes.calibrate:
            classifier.calibrate(changes.calibrate)
        if was_normal and not classifier.normal and was_normal in classifier.classes:
            log.warning(
                "With more classes, inspection is off. If they are defects, add --normal %s", was_normal
            )
        classifier.prepare()
        after = {example.id: example.label for example in classifier.examples}
        classifier.save(output)

    both = before.keys() & after.keys()
    moved = sum(before[key] != after[key] for key in both)
    counts = len(after) - len(both), len(before) - len(both), len(both) - moved, moved
    log.info("Saved %s. Examples added: %d, removed: %d, kept: %d, relabelled: %d", output, *counts)
    for doubt in [] if classifier.normal else doubts(classifier.support):  # those are of pooled features
        log.warning("%s", doubt)
    return classifier.support


def _add(classifier: "Classifier", label: str, changes: Changes) -> None:
    from edgefsl.images import find_images
    from edgefsl.video.snapshots import snapshots
    from edgefsl.video.sources import VideoSource

    if changes.images:
        classifier.add(label, find_images(changes.images))
    if changes.source:
        for image in snapshots(VideoSource(changes.source), changes.frames, changes.interval, classifier):
            classifier.add(label, image)


def _classes_table(support: "SupportSet") -> str:
    return table(
        sorted(Counter(example.label for example in support.examples).items()), ("class", "examples")
    )


def _examples_table(support: "SupportSet") -> str:
    settings = support.settings
    normal = settings.normal or (
        support.lone_class if settings.reject and "references" in support.derived else None
    )
    frame = " of {}×{}".format(*support.frame_size) if support.frame_size else ""
    facts = {
        "model": support.model,
        "roi": support.roi and f"{support.roi}{frame}",
        "intensity window": support.window,
        "adapted to": support.unlabelled is not None and f"{len(support.unlabelled)} images",
        "reject": settings.reject,
        "min confidence": settings.min_confidence,
        "idle": settings.idle,
        "normal": normal,
        "resolution": normal and settings.resolution,
        "false rejects": (normal or settings.reject) and settings.false_rejects,
        "threshold": _threshold(support, normal),
    }
    rows = sorted((example.label, example.name, example.id) for example in support.examples)
    return table(fact for fact in facts.items() if fact[1]) + "\n\n" + table(rows, ("class", "example", "id"))


def _threshold(support: "SupportSet", normal: str | None) -> str | None:
    """The threshold and where it came from, if the file tells that without the network."""
    from edgefsl.inference.inspector import Inspector, has_references
    from edgefsl.inference.predictor import Predictor

    fitted: Inspector | Predictor
    if normal and has_references(support, normal):
        fitted, unit = Inspector(support, normal), "score (anomaly 1.0)"
    elif support.settings.reject and support.examples and support.is_embedded and not normal:
        fitted, unit = Predictor(support), "novelty"
    else:
        return None
    calibration = support.current("calibration", fitted.calibration_key)
    origin = f"calibrated on {len(calibration['scores'])} images" if calibration else "from the examples"
    return f"{fitted.threshold(support.settings.false_rejects):.3f} {unit}, {origin}"

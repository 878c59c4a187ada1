"""`edgefsl enroll`."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import click

from edgefsl._util.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES, Kind
from edgefsl.cli import options
from edgefsl.cli.models import is_saved, open_classifier, ready_model
from edgefsl.cli.output import OutputFile, table
from edgefsl.errors import BackendError, BundleError, InputError

if TYPE_CHECKING:
    from edgefsl.classifier import Classifier
    from edgefsl.inference.fitted import Fitted
    from edgefsl.support.example import Example
    from edgefsl.support.support_set import SupportSet

log = logging.getLogger(__name__)
EDITS = ("remove", "remove_example", "rename", "adapt", "calibrate", "no_calibrate")
once_option = partial(click.option, **options.ONCE)
path_option = partial(once_option, type=options.EXISTING, metavar="DIR")


@click.command()
@click.option(
    "--output", type=OutputFile(Kind.CLASSIFIER), required=True, help="The classifier to make or change."
)
@path_option("--support", metavar="DIR|FILE", help="Add labelled images, or another classifier's examples.")
@once_option(
    "--add", "label", metavar="LABEL", help="Add or move IMAGES, or --source's frames, to this class."
)
@click.argument("images", nargs=-1, type=options.EXISTING)
@options.source_option(required=False)
@click.option("--frames", type=click.IntRange(1, 1000), default=5, help="How many to take from --source.")
@click.option("--interval", type=click.FloatRange(0, 3600), default=1.0, help="Seconds between those frames.")
@click.option("--remove", multiple=True, metavar="LABEL", help="Remove a class. Repeatable.")
@click.option("--remove-example", multiple=True, metavar="PATH|ID", help="Remove an example. Repeatable.")
@once_option("--rename", nargs=2, metavar="LABEL NEW", help="Rename a class.")
@path_option("--adapt", help="Learn once from unlabelled images.")
@path_option("--calibrate", help="Set the threshold from labelled images.")
@click.option("--no-calibrate", is_flag=True, help="Remove the calibration.")
@click.option("--list", "listing", is_flag=True, help="List the settings and every example.")
@options.classifier_options
@options.settings_options
def command(output: Path, **arguments: Any) -> None:
    """Save a classifier to a file, or change or list a saved one."""
    from edgefsl.support.storage import read_support

    settings, asked = options.pop_settings(arguments), SimpleNamespace(**arguments)
    if asked.label is not None and _names_a_file(asked.label):
        raise click.UsageError(
            f"--add takes the label first, and {asked.label!r} is a file: --add LABEL IMAGES"
        )
    if (asked.label is not None) != bool(asked.images or asked.source):
        raise click.UsageError("--add LABEL and its images, or its --source, go together")
    if asked.calibrate and asked.no_calibrate:
        raise click.UsageError("give --calibrate or --no-calibrate, not both")
    adds = asked.support or asked.label is not None
    changes = adds or settings or any(arguments[name] for name in EDITS)
    if not (changes or asked.listing):
        raise click.UsageError(
            "nothing to do: give --support, --add, --remove, --adapt, --calibrate or --list"
        )
    if not (adds or output.exists()):
        raise InputError(f"there is no classifier at {output}: make one with --support DIR")
    if changes:
        support, threshold = _change(output, asked, settings)
    else:
        support = read_support(output)
        threshold = _saved_threshold(output, asked) if support.inspects or support.settings.reject else None
    counts = Counter(example.label for example in support.examples)
    click.echo(
        _listing(support, threshold)
        if asked.listing
        else table(sorted(counts.items()), ("class", "examples"))
    )


def _names_a_file(label: str) -> bool:
    """Whether the label was left out, so that the shell put the first of the images in its place."""
    path = Path(label)
    if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        return True
    return bool(path.suffix or path.parent.name) and os.access(path, os.F_OK)


def _change(
    output: Path, asked: SimpleNamespace, settings: dict[str, Any]
) -> tuple["SupportSet", str | None]:
    """Make and save the changes. Returns the new set, and its threshold in words."""
    from edgefsl.classifier import Classifier
    from edgefsl.inference.fitting import ends_inspection
    from edgefsl.support.storage import has_content

    is_new = not has_content(output)
    is_copy = is_new and bool(asked.support) and is_saved(asked.support)
    origin = asked.support if is_copy else output
    reenroll = bool(asked.support) and is_saved(asked.support)
    opening = {"backend": asked.backend, "precision": asked.precision, "progress": True}
    build = Classifier.load if is_copy else Classifier.open
    with build(origin, ready_model(asked.model, origin), reenroll=reenroll, **opening) as classifier:
        before = classifier.support
        _edit(classifier, asked, settings, None if is_copy else asked.support)
        if "normal" not in settings and ends_inspection(before, classifier.support):
            raise click.UsageError(
                f"a second class would end the inspection of {before.normal}: add --normal {before.normal} "
                "to teach it as a defect, or --no-normal to classify"
            )
        if settings.get("normal"):
            classifier.support.of_class(settings["normal"])  # refuses a misspelt label
        if asked.adapt:
            classifier.adapt(asked.adapt)
        if asked.calibrate or asked.no_calibrate:
            classifier.calibrate(asked.calibrate)
        fitted = classifier.prepare()
        classifier.save(output)
        _tell(output, () if is_new else before.examples, fitted)
        return classifier.support, _threshold(fitted) if asked.listing else None


def _edit(
    classifier: "Classifier", asked: SimpleNamespace, settings: dict[str, Any], more: Path | None
) -> None:
    from edgefsl.support.storage import read_support

    if asked.rename:
        classifier.rename(*asked.rename)
    classifier.configure(**settings)
    for label in asked.remove:
        classifier.remove(label)
    for example in asked.remove_example:
        classifier.remove_example(example)
    if more and is_saved(more):
        classifier.add_examples(read_support(more).examples)
    elif more:
        classifier.add_folder(more)
    if asked.label is not None:
        _add(classifier, asked)


def _tell(output: Path, earlier: Sequence["Example"], fitted: "Fitted") -> None:
    from edgefsl.support.audit import doubts

    support = fitted.support
    before, after = ({one.id: one.label for one in examples} for examples in (earlier, support.examples))
    both = before.keys() & after.keys()
    moved = sum(before[key] != after[key] for key in both)
    counts = len(after) - len(both), len(before) - len(both), len(both) - moved, moved
    log.info("Saved %s. Examples added: %d, removed: %d, kept: %d, relabelled: %d", output, *counts)
    if fitted.obstacle:
        log.warning("It cannot predict yet: %s", fitted.obstacle)
    if support.settings.idle and not support.idle:
        log.warning("The idle class %s has no examples yet", support.settings.idle)
    for doubt in [] if support.inspects else doubts(support):  # those are of pooled features
        log.warning("%s", doubt)


def _add(classifier: "Classifier", asked: SimpleNamespace) -> None:
    from edgefsl.images import find_images

    if asked.images:
        classifier.add(asked.label, find_images(asked.images))
    if asked.source:
        from edgefsl.video.snapshots import snapshots
        from edgefsl.video.sources import VideoSource

        for image in snapshots(
            VideoSource(asked.source), asked.frames, asked.interval, classifier, asked.label
        ):
            classifier.add(asked.label, image)


def _listing(support: "SupportSet", threshold: str | None) -> str:
    settings = support.settings
    expect = settings.expect
    facts = {
        "model": support.model,
        "roi": settings.roi or " ".join(f"{name}={region}" for name, region in settings.regions),
        "grid": settings.grid and "{}x{}".format(*settings.grid),
        "ignore": " ".join(map(str, settings.ignore)),
        "frame size": settings.frame_size and "{}×{}".format(*settings.frame_size),
        "intensity window": support.window,
        "adapted to": support.unlabelled is not None and f"{len(support.unlabelled)} images",
        "reject": settings.reject,
        "min confidence": settings.min_confidence,
        "idle": settings.idle,
        "find": settings.idle and str(bool(support.empty_frames)),
        "expect": " ".join(f"{label}={count}" for label, count in expect.items())
        if isinstance(expect, Mapping)
        else expect is not None and str(expect),
        "normal": support.normal,
        "resolution": (support.inspects or support.empty_frames) and settings.resolution,
        "false rejects": (support.inspects or settings.reject) and settings.false_rejects,
        "threshold": threshold,
    }
    rows = sorted((example.label, example.name, example.id) for example in support.examples)
    return table(fact for fact in facts.items() if fact[1]) + "\n\n" + table(rows, ("class", "example", "id"))


def _saved_threshold(path: Path, asked: SimpleNamespace) -> str | None:
    """A file can be listed where its model is missing, but the threshold needs the model."""
    try:
        with open_classifier(
            path, asked.model, backend=asked.backend, precision=asked.precision
        ) as classifier:
            return _threshold(classifier.prepare())
    except (BackendError, BundleError) as error:
        return f"unknown: {error}"


def _threshold(fitted: "Fitted") -> str | None:
    """The threshold, and where it came from."""
    if fitted.obstacle or not (fitted.inspects or fitted.support.settings.reject):
        return None
    origin = "calibrated by release 0.2" if fitted.uses_calibration_ratio else "from the examples"
    if fitted.calibrated:
        origin = f"calibrated on {fitted.calibrated} images"
    if len(fitted.inspectors) > 1:
        return f"one for each region, {origin}"
    return f"{fitted.threshold():.3f} {'score (anomaly 1.0)' if fitted.inspects else 'novelty'}, {origin}"

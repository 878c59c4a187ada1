"""`edgefsl enroll`."""

import logging
import os
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace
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
@path_option("--adapt", help="Learn once from unlabelled images.")
@path_option("--calibrate", help="Set the threshold from labelled images.")
@click.option("--list", "listing", is_flag=True, help="List the settings and every example.")
@options.classifier_options
@options.settings_options
def command(output: Path, listing: bool, **arguments: Any) -> None:
    """Save a classifier to a file, or change or list a saved one."""
    from edgefsl.support.storage import read_support

    settings, asked = options.pop_settings(arguments), SimpleNamespace(**arguments)
    asked.roi = settings.pop("roi", None)
    if asked.label is not None and _names_a_file(asked.label):
        raise click.UsageError(
            f"--add takes the label first, and {asked.label!r} is a file: --add LABEL IMAGES"
        )
    if (asked.label is not None) != bool(asked.images or asked.source):
        raise click.UsageError("--add LABEL and its images, or its --source, go together")
    adds = asked.support or asked.label is not None
    changes = any(
        (adds, settings, asked.remove, asked.remove_example, asked.adapt, asked.calibrate, asked.roi)
    )
    if not (changes or listing):
        raise click.UsageError(
            "nothing to do: give --support, --add, --remove, --adapt, --calibrate or --list"
        )
    if not (adds or output.exists()):
        raise InputError(f"there is no classifier at {output}: make one with --support DIR")
    support = _change(output, asked, settings) if changes else read_support(output)
    counts = Counter(example.label for example in support.examples)
    click.echo(_listing(support) if listing else table(sorted(counts.items()), ("class", "examples")))


def _names_a_file(label: str) -> bool:
    """Whether the label was left out, so that the shell put the first of the images in its place."""
    path = Path(label)
    if path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
        return True
    return bool(path.suffix or path.parent.name) and os.access(path, os.F_OK)


def _change(output: Path, asked: SimpleNamespace, settings: dict[str, Any]) -> "SupportSet":
    from edgefsl.classifier import Classifier
    from edgefsl.support.audit import doubts
    from edgefsl.support.storage import has_content, read_support

    donor = read_support(asked.support) if asked.support and is_saved(asked.support) else None
    is_new = not has_content(output)
    model = ready_model(asked.model, asked.support if is_new else output)
    opening = {"backend": asked.backend, "precision": asked.precision, "roi": asked.roi, "progress": True}
    with Classifier.open(output, model, reenroll=bool(donor), **opening) as classifier:
        before = {example.id: example.label for example in classifier.examples}
        if donor and is_new:
            classifier.configure(**vars(donor.settings))
            classifier.set_roi(asked.roi or donor.roi, donor.frame_size)
            if donor.unlabelled is not None and not asked.adapt:
                log.warning("The adaptation of %s is not copied: use --adapt again", asked.support)
            if "calibration" in donor.derived and not asked.calibrate:
                log.warning("The calibration of %s is not copied: use --calibrate again", asked.support)
        classifier.configure(**settings)
        # With reject on, a class that the removals leave alone would be taken for the good parts, and the
        # additions for its defects. So it is off meanwhile, unless such a class is inspected already.
        reject = classifier.support.settings.reject
        if "normal" in settings or not classifier.normal:
            classifier.configure(reject=False)
        for label in asked.remove:
            classifier.remove(label)
        for example in asked.remove_example:
            classifier.remove_example(example)
        if donor:
            classifier.add_examples(donor.examples)
        elif asked.support:
            classifier.add_folder(asked.support)
        if asked.label is not None:
            _add(classifier, asked)
        classifier.configure(reject=reject)
        if asked.adapt:
            classifier.adapt(asked.adapt)
        if settings.get("normal"):
            classifier.support.of_class(settings["normal"])  # refuses a misspelt label
        if asked.calibrate:
            classifier.calibrate(asked.calibrate)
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


def _add(classifier: "Classifier", asked: SimpleNamespace) -> None:
    from edgefsl.images import find_images

    if asked.images:
        classifier.add(asked.label, find_images(asked.images))
    if asked.source:
        from edgefsl.video.snapshots import snapshots
        from edgefsl.video.sources import VideoSource

        for image in snapshots(VideoSource(asked.source), asked.frames, asked.interval, classifier):
            classifier.add(asked.label, image)


def _listing(support: "SupportSet") -> str:
    settings = support.settings
    normal = (
        support.normal if settings.normal or (settings.reject and "references" in support.derived) else None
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
        "threshold": _threshold(support, bool(normal)),
    }
    rows = sorted((example.label, example.name, example.id) for example in support.examples)
    return table(fact for fact in facts.items() if fact[1]) + "\n\n" + table(rows, ("class", "example", "id"))


def _threshold(support: "SupportSet", inspect: bool) -> str | None:
    """The threshold and where it came from, if the file tells that without the network."""
    can_tell = support.is_current("defects") if inspect else support.settings.reject
    if not (can_tell and support.examples and support.is_embedded):
        return None
    from edgefsl.inference.fitting import Method, fit_head

    threshold = fit_head(support, Method(inspect)).threshold(support.settings.false_rejects)
    scores = support.calibration(inspect)
    origin = "from the examples" if scores is None else f"calibrated on {len(scores)} images"
    return f"{threshold:.3f} {'score (anomaly 1.0)' if inspect else 'novelty'}, {origin}"

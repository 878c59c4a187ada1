"""What a user should know about a fit: why it can't predict, and what it has left out."""

from collections.abc import Iterator, Mapping, Sequence

from edgefsl._util.labels import class_for
from edgefsl.bundle import Bundle
from edgefsl.inference.fitted import Fitted
from edgefsl.support.example import Row, embedding_of
from edgefsl.support.support_set import SupportSet

MAX_NAMED = 5  # examples in one note


def why_no_patches(support: SupportSet, bundle: Bundle) -> str | None:
    """Why these examples can't be inspected or searched for with this bundle, and the fix; or None."""
    if bundle.patch_layout is None:
        return bundle.why_no_patches
    if reduced := next((example for example in support.examples if example.reduced), None):
        return f"{reduced.name} was stored in format 1, too small to inspect: enroll the originals again"
    return None


def obstacles(support: SupportSet, bundle: Bundle) -> Iterator[str]:
    settings, classes = support.settings, support.classes
    if not classes:
        yield "the classifier has no examples: add some first"
    if no_patches := why_no_patches(support, bundle):
        if settings.normal:
            yield no_patches
        if support.wants_finding:
            yield f"objects can't be found, so use --no-find (find=False); or, since {no_patches}"
    if support.inspects and support.normal not in classes:
        yield f"the normal class {support.normal} has no examples: the classes are {', '.join(classes)}"
    # With no empty scene to compare it with, every region would count as an object.
    counts_labels = settings.has_regions and isinstance(settings.expect, Mapping)
    if settings.expect is not None and not (
        support.empty_frames or (settings.has_regions and support.idle) or counts_labels
    ):
        yield (
            "there is nothing to count: --expect needs examples of the empty scene, with --idle; "
            "or regions, with LABEL=N"
        )
    for label in settings.expect if isinstance(settings.expect, Mapping) else ():
        if class_for(label, classes) not in classes:
            yield f"{label} is expected, but has no examples: the classes are {', '.join(classes)}"
    if len(classes) == 1 and not (settings.reject or support.inspects or support.empty_frames):
        yield (
            f"{classes[0]} (with {support.examples[0].name}) is the only class: add a second "
            "class, or use --normal LABEL or --reject (reject=True) to find what is unlike this one"
        )


def notes(fitted: Fitted, empty_cells: Sequence[Row]) -> Iterator[str]:
    support = fitted.support
    for inspector in fitted.inspectors.values():
        for row in inspector.outliers:
            yield (
                f"{row} is far from every other example of {support.normal}, "
                "so it is left out. If it is good, a second example like it brings it in"
            )
        for index in inspector.references.suspects:
            yield (
                f"{inspector.good[index]} has a spot that is like no other example of {support.normal}, "
                "so that spot is not learnt. If it is good, a second example like it brings it in"
            )
        yield from inspector.references.notes
    if empty_cells:
        yield f"These regions look empty, and are left out: {_listed(empty_cells)}"
    if unclear := [one.name for one in support.examples if embedding_of(one).found not in (None, 1)]:
        yield f"These examples show no object or several, and are learnt as they are: {_listed(unclear)}"
    is_lone = len(set(support.classes) - {support.idle}) == 1
    if is_lone and support.settings.reject and not support.inspects:
        cause = why_no_patches(support, fitted.encoder.bundle)
        yield f"Inspection is off, so small defects will be missed: {cause}"
    if support.calibration and not (fitted.obstacle or fitted.calibrated or fitted.uses_calibration_ratio):
        yield (
            "The calibration is unused, since the examples or the threshold that it was made for are gone: "
            "calibrate again"
        )
    if support.adaptation and support.unlabelled is None:
        yield "The adaptation is unused, since the model, the regions or finding have changed: adapt again"


def _listed(items: Sequence[object]) -> str:
    rest = len(items) - MAX_NAMED
    return ", ".join(map(str, items[:MAX_NAMED])) + (f" and {rest} more" if rest > 0 else "")

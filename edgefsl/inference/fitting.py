"""Fitting a support set. The result follows from its examples and settings alone."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from edgefsl._util.labels import class_for
from edgefsl.bundle import Bundle
from edgefsl.encoder import Encoder
from edgefsl.inference.cache import DerivedCache
from edgefsl.inference.classifying import INDUCTIVE, CropClassifier
from edgefsl.inference.enrolment import embedded
from edgefsl.inference.fitted import Fitted
from edgefsl.support.example import Row, features_of
from edgefsl.support.support_set import SupportSet


def fit(support: SupportSet, encoder: Encoder, progress: bool = False) -> Fitted:
    """Learn whatever `support` lacks. Any set can be fitted, though the result may have an `obstacle`."""
    cutter = embedded(support, encoder, progress)
    support, classifier = cutter.support, CropClassifier(cutter, encoder)
    obstacle, cache = next(_obstacles(support, encoder.bundle), None), DerivedCache(support.derived)
    inspectors = {}
    if support.inspects and not obstacle:
        from edgefsl.inference.inspecting import (
            InspectorFitter,  # plain classification starts sooner without it
        )

        fitter = InspectorFitter(cutter, encoder.patches, cache, progress)
        inspectors = fitter.fit(_calibration_parts(support, classifier))
        for name in sorted(dict(support.settings.regions).keys() - inspectors.keys())[:1]:
            obstacle = f"the region {name} has no example of {support.normal}: add a frame of good parts"
    finder = {"finder": support.derived["finder"]} if support.empty_frames else {}
    learnt, locator = (
        support.with_derived(finder | cache.used),
        replace(cutter.locator, framing=support.framing),
    )
    fitted = Fitted(learnt, encoder, locator, classifier, inspectors, obstacle, (), progress)
    return replace(fitted, notes=list(dict.fromkeys(_notes(fitted))))


def ends_inspection(before: SupportSet, after: SupportSet) -> bool:
    """Whether a lone class that was inspected has gained company, with no normal class named."""
    return (
        before.normal in after.classes
        and not before.settings.normal
        and after.settings.reject
        and not after.inspects
    )


def why_no_patches(support: SupportSet, bundle: Bundle) -> str | None:
    """Why these examples can't be inspected or searched for with this bundle, and the fix; or None."""
    if bundle.patch_layout is None:
        return bundle.why_no_patches
    if reduced := next((example for example in support.examples if example.reduced), None):
        return f"{reduced.name} was stored in format 1, too small to inspect: enroll the originals again"
    return None


def _obstacles(support: SupportSet, bundle: Bundle) -> Iterator[str]:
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
    has_objects = settings.has_regions or support.empty_frames
    if settings.expect is not None and not has_objects:
        yield "there is nothing to count: --expect needs --idle with examples of the empty scene, or regions"
    for label in settings.expect if isinstance(settings.expect, Mapping) else ():
        if class_for(label, classes) not in classes:
            yield f"{label} is expected, but has no examples: the classes are {', '.join(classes)}"
    if len(classes) == 1 and not (settings.reject or support.inspects or support.empty_frames):
        yield (
            f"{classes[0]} (with {support.examples[0].name}) is the only class: add a second "
            "class, or use --normal LABEL or --reject (reject=True) to find what is unlike this one"
        )


def _calibration_parts(support: SupportSet, classifier: CropClassifier) -> list[Row]:
    """The calibration's crops of the normal class, less those that show the empty scene."""
    rows = support.calibration_rows([str(support.normal)])
    if not rows or not support.idle or support.empty_frames:
        return rows
    answers = classifier.predict(features_of(rows), [row.info.appearance for row in rows], INDUCTIVE)
    return [row for row, answer in zip(rows, answers, strict=True) if answer.label != support.idle]


def _notes(fitted: Fitted) -> Iterator[str]:
    support = fitted.support
    for inspector in fitted.inspectors.values():
        for row in inspector.outliers:
            yield (
                f"{row} is far from every other example of {support.normal}, "
                "so it is left out. If it is good, a second example like it brings it in"
            )
        yield from inspector.references.notes
    is_lone = len(set(support.classes) - {support.idle}) == 1
    if is_lone and support.settings.reject and not support.inspects:
        cause = why_no_patches(support, fitted.encoder.bundle)
        yield f"Inspection is off, so small defects will be missed: {cause}"
    if support.calibration and support.calibration.images and not (fitted.obstacle or fitted.calibrated):
        yield "The calibration is unused, since its classes or the settings have changed: calibrate again"
    if support.adaptation and support.unlabelled is None:
        yield "The adaptation is unused, since the model or the regions have changed: adapt again"

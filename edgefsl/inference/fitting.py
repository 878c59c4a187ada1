"""Fitting a support set. The result follows from its examples and settings alone."""

from dataclasses import replace

from edgefsl.encoder import Encoder
from edgefsl.inference.cache import DerivedCache
from edgefsl.inference.classifying import INDUCTIVE, CropClassifier
from edgefsl.inference.empty_cells import empty_cells
from edgefsl.inference.enrolment import embedded
from edgefsl.inference.fitted import Fitted
from edgefsl.inference.notes import notes, obstacles
from edgefsl.support.example import Row, features_of, rows_of
from edgefsl.support.support_set import SupportSet


def fit(support: SupportSet, encoder: Encoder, progress: bool = False) -> Fitted:
    """Learn whatever `support` lacks. Any set can be fitted, though the result may have an `obstacle`."""
    cutter = embedded(support, encoder, progress)
    support, settings, empty = cutter.support, support.settings, empty_cells(cutter.support)
    left_out, cache = set(empty), DerivedCache(support.derived)
    classifier = CropClassifier(cutter, encoder, left_out)
    obstacle, inspectors = next(obstacles(support, encoder.bundle), None), {}
    if support.inspects and not obstacle:
        # Plain classification starts sooner without this import.
        from edgefsl.inference.inspecting import InspectorFitter

        rows = [row for row in rows_of(support.examples) if row not in left_out]
        fitter = InspectorFitter(cutter, encoder.patches, cache, progress)
        inspectors = fitter.fit(rows, _calibration_parts(support, classifier))
        if lacking := dict(settings.regions).keys() - inspectors.keys():
            obstacle = (
                f"the region {min(lacking)} has no example of {support.normal}: add a frame of good parts"
            )
    finder = {"finder": support.derived["finder"]} if support.empty_frames else {}
    # A count, or a region, means nothing in a close-up.
    takes_close_ups = settings.expect is None and not settings.areas
    locator = replace(cutter.locator, framing=support.framing, takes_close_ups=takes_close_ups)
    learnt = support.with_derived(finder | cache.used)
    fitted = Fitted(learnt, encoder, locator, classifier, inspectors, obstacle, (), progress)
    return replace(fitted, notes=list(dict.fromkeys(notes(fitted, empty))))


def ends_inspection(before: SupportSet, after: SupportSet) -> bool:
    """Whether a lone class that was inspected has gained company, with no normal class named."""
    if not before.inspects or before.settings.normal or after.inspects or not after.settings.reject:
        return False
    good = {example.id for example in before.examples if example.label == before.normal}
    return before.normal in after.classes or any(example.id in good for example in after.examples)


def _calibration_parts(support: SupportSet, classifier: CropClassifier) -> list[Row]:
    """The calibration's crops of the normal class, less those that show the empty scene."""
    rows = support.calibration_rows([str(support.normal)])
    if not rows or not support.idle or support.empty_frames:
        return rows
    answers = classifier.predict(features_of(rows), [row.info.appearance for row in rows], INDUCTIVE)
    return [row for row, answer in zip(rows, answers, strict=True) if answer.label != support.idle]

"""Choosing between classification and inspection, and fitting the head for either."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from edgefsl._util.parallel import map_on_threads
from edgefsl.bundle import Bundle
from edgefsl.encoder import Encoder
from edgefsl.errors import InputError
from edgefsl.inference.enrolment import with_thumbnails
from edgefsl.solvers import Features, Kernel, PooledHead, SolverOptions, adapt
from edgefsl.solvers.heads import Head
from edgefsl.solvers.inspection import InspectionHead
from edgefsl.solvers.novelty import typical_spread
from edgefsl.solvers.patches import Matches, References
from edgefsl.support.support_set import SupportSet

log = logging.getLogger(__name__)
_warn_once = cache(log.warning)

MAX_AUGMENT = 100
# Distances, as shares of the backbone's typical spread. Similar objects, such as two kinds of bird,
# lie further apart than a part and its defects do, and inspection would pass one for the other.
MAX_DEFECT_DISTANCE = 0.8
MAX_DEFECT_GAP = 0.25  # that distance, less the one within the classes
MAX_IDENTICAL_SPREAD = 0.1  # among identical parts under a fixed camera


@dataclass(frozen=True)
class Method:
    """Which head to fit. `Classifier.predict` documents the options."""

    inspect: bool = False
    options: SolverOptions = SolverOptions()  # noqa: RUF009
    alone: bool = True
    augment: int = 0
    grey: bool = False  # fit it on grey copies of the examples

    def __post_init__(self) -> None:
        if self.augment not in range(MAX_AUGMENT + 1):
            raise InputError(f"augment must be a whole number from 0 to {MAX_AUGMENT}, not {self.augment!r}")
        if self.augment and self.options.solver != "cosine":
            raise InputError(f"augment is an option of the cosine solver, not of {self.options.solver}")
        if self.inspect and not self.options.is_default:
            raise InputError("inspection predicts each image on its own, and takes no solver options")


def fit_head(
    support: SupportSet, method: Method, views: Sequence[Features] = (), kernel: Kernel | None = None
) -> Head:
    """Choose the head, and where it runs. This never runs the network.

    Args:
        support: The examples, with no `pending_steps`.
        method: What is asked for.
        views: Features to use in place of the examples' own, followed by those of any altered copies.
        kernel: The solver's accelerator, if there is one.
    """
    features, *augmented = views or [support.features]
    idle = support.classes.index(support.idle) if support.idle and len(support.classes) > 1 else None
    pooled = partial(PooledHead, features, support.targets, support.model.spread, method.options, idle=idle)
    calibration, unlabelled = support.calibration(method.inspect), support.unlabelled
    if not method.inspect:
        adapted = None if unlabelled is None else adapt(features.pooled, support.targets, unlabelled)
        return pooled(
            alone=method.alone, adapted=adapted, augmented=augmented, kernel=kernel, calibration=calibration
        )
    references = References.from_arrays(support.derived["references"].arrays)
    defects = Matches.from_arrays(support.derived["defects"].arrays, "defects") if support.defects else None
    normal = support.classes.index(str(support.normal))
    return InspectionHead(pooled(alone=True), normal, references, defects, calibration)


def inspects(support: SupportSet, bundle: Bundle, reject: bool) -> bool:
    """Whether to inspect: if a normal class is named, or for a lone class with `reject`, where possible."""
    if support.settings.normal or not (reject and support.normal):
        return bool(support.settings.normal)
    if obstacle := _obstacle_to_inspection(support, bundle):
        _warn_once(f"Inspection is off, so small defects will be missed. {obstacle}")
    return not obstacle


def check_normal(support: SupportSet, bundle: Bundle) -> None:
    """Refuse a normal class where inspection is impossible."""
    if support.settings.normal and (obstacle := _obstacle_to_inspection(support, bundle)):
        raise InputError(obstacle)


def keeping_inspection(before: SupportSet, support: SupportSet, bundle: Bundle) -> SupportSet:
    """`support`, with its normal class named if that was a lone class in use and has gained defects.

    Classes that are added in turn before anything is inspected give what they would have given at once.
    """
    normal, was_inspected = before.normal, inspects(before, bundle, before.settings.reject)
    if not was_inspected or support.normal or normal not in support.classes:
        return support
    good = support.features.pooled[support.targets == support.classes.index(normal)]
    alike = [
        _may_be_defects(good, support.features.pooled[support.targets == target], support.model.spread)
        for target, label in enumerate(support.classes)
        if label not in (normal, support.idle)
    ]
    if "references" in before.derived and np.mean(alike) >= 0.5:
        log.warning(
            "The new class is taken for a defect of %s. If not, set --no-normal (normal=None)", normal
        )
        return replace(support, settings=replace(support.settings, normal=normal))
    log.warning("Inspection is off: there is a second class. If it is a defect, set --normal %s", normal)
    return support


def pending_steps(
    support: SupportSet, encoder: Encoder, reject: bool, progress: bool
) -> list[Callable[[SupportSet], SupportSet]]:
    """What must be worked out, in this order, before a head can be fitted to `support`."""
    if not support.classes:
        raise InputError("the classifier has no examples: add some first")
    steps: list[Callable[[SupportSet], SupportSet]] = []
    if reject and support.features.thumbnails is None:
        steps.append(with_thumbnails)
    if inspects(support, encoder.bundle, reject):
        if support.normal not in support.classes:
            classes = ", ".join(support.classes)
            raise InputError(f"the normal class {support.normal} has no examples: the classes are {classes}")
        if not support.is_current("references"):
            steps.append(partial(_with_references, encoder=encoder, progress=progress))
        if not support.is_current("defects"):
            check_normal(support, encoder.bundle)
            steps.append(partial(_with_defects, encoder=encoder))
    # The calibration belongs to the saved settings, whatever one call asks for.
    as_saved = inspects(support, encoder.bundle, support.settings.reject)
    if "calibration" in support.derived and support.calibration(as_saved) is None:
        steps.append(_without_calibration)
    return steps


def _may_be_defects(good: np.ndarray, other: np.ndarray, spread: float) -> bool:
    """Whether the pooled features `other` may be those of defects, and not of a similar object."""
    between = (1 - good.mean(axis=0) @ other.mean(axis=0)) / spread
    within = [
        typical_spread(rows, np.zeros(len(rows), int)) / spread for rows in (good, other) if len(rows) > 1
    ]
    if len(good) > 1 and within[0] < MAX_IDENTICAL_SPREAD:  # any mark moves such features far
        return bool(between < 1)
    return bool(between < MAX_DEFECT_DISTANCE and between - np.mean(within or 0) < MAX_DEFECT_GAP)


def _with_references(support: SupportSet, encoder: Encoder, progress: bool) -> SupportSet:
    return support.with_derived("references", encoder.patches.learn(support, progress).to_arrays())


def _with_defects(support: SupportSet, encoder: Encoder) -> SupportSet:
    references = References.from_arrays(support.derived["references"].arrays)
    match = partial(encoder.patches.match, support.example_framing, references)
    found = [one.patches for one in map_on_threads(match, support.defects)]
    return support.with_derived("defects", Matches.concatenate(found).to_arrays("defects") if found else {})


def _without_calibration(support: SupportSet) -> SupportSet:
    log.warning("The examples or settings have changed, so the calibration is left out")
    return support.with_derived("calibration", None)


def _obstacle_to_inspection(support: SupportSet, bundle: Bundle) -> str | None:
    """Why these examples cannot be inspected with this bundle, and the fix; or None if they can."""
    if bundle.outdated:
        return (
            f"{bundle.path} is of format 1, which cannot inspect: replace it with a new export, "
            f"from `edgefsl export --backbone {bundle.manifest.name}`"
        )
    if bundle.patch_layout is None:
        return f"{bundle.manifest.name} has no patch features, and cannot inspect: use another --model"
    if reduced := next((example for example in support.examples if example.reduced), None):
        return f"{reduced.name} was stored in format 1, too small to inspect: enroll the originals again"
    return None

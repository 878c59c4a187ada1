"""Calibrating: keeping images that should be accepted, so that their scores set the threshold."""

from dataclasses import replace

from edgefsl._util.files import StrPath
from edgefsl._util.labels import class_for
from edgefsl.errors import InputError
from edgefsl.images.datasets import labelled_images, loose_images
from edgefsl.inference import enrolment
from edgefsl.inference.fitted import Fitted
from edgefsl.inference.fitting import fit
from edgefsl.solvers.calibration import MIN_CALIBRATION_IMAGES
from edgefsl.support.calibration import Calibration
from edgefsl.support.example import count_images
from edgefsl.support.support_set import distinct


def calibrated(fitted: Fitted, folder: StrPath) -> Fitted:
    """The fit with a folder's images as its calibration, in place of any other."""
    support = fitted.support
    if not (support.inspects or support.settings.reject):
        raise InputError("there is no threshold to calibrate: set --normal LABEL or --reject first")
    if fitted.obstacle:
        raise InputError(fitted.obstacle)
    classes = (
        [support.normal] if support.normal else [name for name in support.classes if name != support.idle]
    )
    loose = loose_images(folder) if support.normal else []  # parts straight from the line
    found = {str(support.normal): loose} if loose else labelled_images(folder)
    accepted = {
        label: paths for label, paths in found.items() if class_for(label, support.classes) in classes
    }
    labelled = enrolment.labelled_sources(accepted, support.classes)
    with enrolment.reading_examples(labelled, support, fitted.progress) as arrivals:
        images = distinct(one.example for one in enrolment.received(arrivals, fitted.encoder))
    taught = {example.id for example in support.examples}
    kept = tuple(images[key] for key in sorted(images.keys() - taught))
    calibration = Calibration(kept, support.anchors(classes))
    result = fit(replace(support, calibration=calibration), fitted.encoder, fitted.progress)
    if not result.calibrated:
        count = count_images(result.support.calibration_rows(classes))
        raise InputError(
            f"{folder} has {count} images of {', '.join(classes)} that are not examples, "
            f"and calibrating needs {MIN_CALIBRATION_IMAGES}"
        )
    return result

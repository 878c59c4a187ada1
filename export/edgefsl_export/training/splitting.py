"""Which classes a run trains on, and which it is validated on."""

from typing import NamedTuple

import numpy as np

from edgefsl.bundle import Preprocessing
from edgefsl.errors import InputError
from edgefsl.images.datasets import Classes, flatten
from edgefsl_export.reading import read_pixels, thinned

HELD_OUT_SHARE = 0.2
BASE_IMAGES = 1000
NOVEL_IMAGES = 4000
EPISODE_IMAGES = 16  # of one class: an example and 15 queries


class Sample(NamedTuple):
    pixels: np.ndarray  # (N, size, size, 3)
    targets: np.ndarray  # (N,)
    labels: list[str]


def split_classes(classes: Classes, validation: Classes | None, seed: int) -> tuple[Classes, Classes]:
    """The training and the validation classes. Without `validation`, a fifth of `classes` is held out."""
    if validation is None:
        count = max(2, round(HELD_OUT_SHARE * len(classes)))
        candidates = list(_scorable(classes))
        if len(classes) < 4 or len(candidates) < 2:
            raise InputError(
                "training holds 2 or more classes out to score the result, so it needs 4 classes, 2 of them "
                f"with 2 or more images; there are {len(classes)} and {len(candidates)}. "
                "Add some, or give --val-data"
            )
        chosen = sorted(np.random.default_rng(seed).permutation(len(candidates))[:count])
        validation = {candidates[index]: classes[candidates[index]] for index in chosen}
        classes = {label: paths for label, paths in classes.items() if label not in validation}
    if len(classes) < 2:
        raise InputError("training needs 2 or more classes")
    if shared := sorted(classes.keys() & validation.keys()):
        raise InputError(f"validation must use classes that training does not see, but both have {shared[0]}")
    if len(scorable := _scorable(validation)) < 2:
        raise InputError("validation needs 2 or more classes with 2 or more images each")
    return classes, scorable


def _scorable(classes: Classes) -> Classes:
    """The classes that can give an episode both an example and a query."""
    return {label: paths for label, paths in classes.items() if len(paths) >= 2}


def plain_samples(
    classes: Classes, validation: Classes, preprocessing: Preprocessing
) -> tuple[Sample, Sample]:
    """Some images of each training class and of each validation class, as the runtime would see them."""
    base_paths, base_targets = flatten(thinned(classes, BASE_IMAGES, least=1))
    novel_paths, novel_targets = flatten(thinned(validation, NOVEL_IMAGES, least=EPISODE_IMAGES))
    base, novel = np.split(read_pixels([*base_paths, *novel_paths], preprocessing), [len(base_paths)])
    return Sample(base, base_targets, list(classes)), Sample(novel, novel_targets, list(validation))

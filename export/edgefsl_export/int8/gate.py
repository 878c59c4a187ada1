"""Quantising on some of a user's images, and testing the result on the others."""

import numpy as np
import onnx
from onnx.version_converter import convert_version

from edgefsl.bundle import Preprocessing
from edgefsl.errors import BundleError, InputError
from edgefsl.images.datasets import Classes, flatten
from edgefsl_export.graphs import features_of
from edgefsl_export.half import to_half
from edgefsl_export.int8.layers import find_layers, with_int8
from edgefsl_export.int8.ranges import equalised, fit_ranges
from edgefsl_export.int8.selection import choose_layers
from edgefsl_export.reading import read_pixels, thinned
from edgefsl_export.scoring import episode_accuracy

INT8_OPSET = 19  # the first whose Q/DQ take FP16, in which every other layer runs
MAX_POINTS_LOST = 1.0
ERROR_BUDGETS = (0.02, 0.005)  # the second try leaves more layers in FP16
MIN_PER_CLASS = 4
CALIBRATION_STRIDE = 4  # every fourth image of a class may calibrate; the others test the result
CALIBRATION_IMAGES = 96
SELECTION_IMAGES = 16
TEST_IMAGES = 1000
EPISODES = 2000


def split_images(classes: Classes) -> tuple[Classes, Classes]:
    """The images that calibrate, and the images that test the result."""
    usable = {label: paths for label, paths in classes.items() if len(paths) >= MIN_PER_CLASS}
    if len(usable) < 2:
        raise InputError(f"--int8 needs 2 or more classes with {MIN_PER_CLASS} or more images each")
    calibrating = {label: paths[::CALIBRATION_STRIDE] for label, paths in classes.items()}
    testing = {
        label: [path for index, path in enumerate(paths) if index % CALIBRATION_STRIDE]
        for label, paths in usable.items()
    }
    return thinned(calibrating, CALIBRATION_IMAGES, least=1), thinned(testing, TEST_IMAGES, least=6)


def quantise(
    model: onnx.ModelProto, classes: Classes, preprocessing: Preprocessing, general: np.ndarray
) -> tuple[onnx.ModelProto, str]:
    """The INT8 graph and a line on how it fared, or BundleError if it loses too much accuracy.

    `general` pixels, from other fields, join the calibration, so that the ranges fit an odd image too.
    """
    if not (uneven_layers := find_layers(model)):
        raise BundleError(
            "INT8 covers convolutional backbones only, and this is not one: export without --int8"
        )
    calibrating, testing = split_images(classes)
    testing_paths, targets = flatten(testing)
    pixels = read_pixels([*testing_paths, *flatten(calibrating)[0]], preprocessing)
    held_out, own = np.split(pixels, [len(testing_paths)])
    own = np.random.default_rng(0).permutation(own)[:CALIBRATION_IMAGES]
    calibration = np.concatenate([own, general])

    even = equalised(model, uneven_layers, calibration)
    layers = find_layers(even)
    ranges = fit_ranges(even, layers, calibration)
    full, convolutions = (
        features_of(model, held_out),
        sum(node.op_type == "Conv" for node in model.graph.node),
    )
    for budget in ERROR_BUDGETS:
        chosen = choose_layers(even, layers, ranges, own[:SELECTION_IMAGES], budget)
        quantised = to_half(convert_version(with_int8(even, chosen, ranges), INT8_OPSET), general)
        passed, verdict = compare(full, features_of(quantised, held_out), targets)
        if passed:
            return quantised, f"{len(chosen)} of {convolutions} convolutions; {verdict}"
    raise BundleError(
        f"INT8 loses more than {MAX_POINTS_LOST:g} point ({verdict}), so nothing was written: "
        "export without --int8, or choose another backbone"
    )


def compare(full: np.ndarray, int8: np.ndarray, targets: np.ndarray) -> tuple[bool, str]:
    """Compare features (N, D) on the same episodes, at 1 shot and, if the classes are large enough, at 5."""
    shot_counts = [1, 5] if np.bincount(targets).min() > 5 else [1]
    scores = {
        shots: [episode_accuracy(features, targets, shots, EPISODES)[0] for features in (full, int8)]
        for shots in shot_counts
    }
    changes = [f"{shots}-shot accuracy {old:.2f}% to {new:.2f}%" for shots, (old, new) in scores.items()]
    cosine = (full * int8).sum(axis=1).mean()
    verdict = f"on {len(targets)} held-out images, {', '.join(changes)}, mean cosine {cosine:.3f}"
    return all(old - new <= MAX_POINTS_LOST for old, new in scores.values()), verdict

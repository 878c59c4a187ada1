"""Older formats of the saved classifier, which become the current one as they load."""

import hashlib
import math
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np

from edgefsl._util.archive import Archive
from edgefsl.images import DecodedImage, Region
from edgefsl.images.intensity import IntensityStatistics
from edgefsl.locating.crop import Crop
from edgefsl.locating.image_check import Appearance
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import PooledHead
from edgefsl.support.arrays import read_rows
from edgefsl.support.calibration import Calibration
from edgefsl.support.example import CropInfo, Embedding, Example, Measurement
from edgefsl.support.support_set import Adaptation, SupportSet


def current_manifest(archive: Archive, side: int) -> dict[str, Any]:
    """An older manifest as format 3 has it, with nothing worked out. `side` is the model's `kept_side`."""
    old = _from_format_1(archive.manifest, side) if archive.version == 1 else archive.manifest
    settings = old["settings"] | {"roi": old["roi"], "frame_size": old["frame_size"]}
    return old | {"settings": settings, "calibration": None, "adaptation": None, "derived": {}}


def with_stored_work(support: SupportSet, archive: Archive) -> SupportSet:
    """Take over what an older file had worked out. A bank of patches is learnt again instead."""
    manifest = archive.manifest
    measured = {
        example: replace(example, measurement=Measurement(support.area_key, IntensityStatistics(*statistics)))
        for example, entry in zip(support.examples, manifest["examples"], strict=True)
        if (statistics := entry.get("statistics") or entry.get("extent"))
    }
    support = support.updated(measured)
    whole_frames = support.with_settings(replace(support.settings, find=False))  # older formats had no finder
    if manifest["adapted"]:
        unlabelled = read_rows(archive, "unlabelled", None, support.model.dimension)
        support = replace(support, adaptation=Adaptation(whole_frames.layout_key, unlabelled))
    if archive.version == 1:
        return support
    count = len(support.examples)
    pooled = read_rows(archive, "features", count, support.model.dimension)
    features = Features(pooled, read_rows(archive, "thumbnails", count, 16, 16, 3))
    support = replace(support, calibration=_calibration(support, archive, features))
    embedded = {
        example: replace(example, embedding=_embedding(whole_frames, example, features[row : row + 1], looks))
        for row, (example, entry) in enumerate(zip(support.examples, manifest["examples"], strict=True))
        if (looks := entry.get("appearance"))
    }
    return support.updated(embedded)


def _from_format_1(manifest: dict[str, Any], side: int) -> dict[str, Any]:
    def upgraded(entry: dict[str, Any]) -> dict[str, Any]:
        aspect = entry["aspect"]
        if not 0 < aspect < math.inf:
            raise ValueError("an example's aspect should be a positive number")
        return entry | {
            "suffix": "npy.z",
            "size": (round(side * max(aspect, 1)), round(side / min(aspect, 1))),  # only its shape is known
            "high_bit_depth": entry["extent"] is not None,
            "reduced": (manifest["roi"], side),
        }

    return manifest | {
        "frame_size": None,
        "settings": {},
        "examples": list(map(upgraded, manifest["examples"])),
    }


def _embedding(support: SupportSet, example: Example, features: Features, looks: list[int]) -> Embedding:
    """Format 2 measured four things in each example. Its thumbnail gives the rest that classifying needs."""
    assert features.thumbnails is not None
    thumbnail = features.thumbnails[0]
    measured = Appearance.of(thumbnail, thumbnail, Crop.whole(DecodedImage.of(thumbnail)))
    appearance = Appearance.from_row([*looks, *measured[len(looks) :]])
    crop = CropInfo(Region(0, 0, *example.size), None, appearance)
    return Embedding(support.key_of(example), features, (crop,), appearance, exact=False)


def _calibration(support: SupportSet, archive: Archive, features: Features) -> Calibration | None:
    """Format 2 kept only scores, so its threshold is carried over as a ratio to the uncalibrated one."""
    entry, rate = archive.manifest["derived"].get("calibration"), support.settings.false_rejects
    if not entry or entry["key"] != _calibration_key(support, archive.manifest["window"]):
        return None
    if "scores" in entry["arrays"]:
        calibrated = _conformal_quantile(np.log(archive.read_array("calibration/scores.npy")), rate)
        good, degraded = (
            archive.read_array(f"references/{name}_scores.npy") for name in ("good", "degraded")
        )
        ratio, measure = math.exp(calibrated - _log_threshold(good, degraded, rate)), "anomaly"
        labels = [_normal(support)]
    else:
        targets = np.array([support.classes.index(example.label) for example in support.examples])
        idle = support.classes.index(support.idle) if support.idle and len(support.classes) > 1 else None
        uncalibrated = PooledHead(features, targets, support.model.spread, idle=idle).threshold(rate)
        calibrated = _conformal_quantile(archive.read_array("calibration/novelty.npy"), rate)
        ratio, measure = calibrated / (uncalibrated or 1), "novelty"
        labels = list(support.classes)
    if not math.isfinite(ratio):
        raise ValueError("its calibration should be finite numbers")
    return Calibration((), support.anchors(labels), ratio, measure)


def _calibration_key(support: SupportSet, window: list[float] | None) -> str:
    """Format 2's hash of the examples and settings. A calibration with another one was out of date."""

    def key(examples: list[Example], other: object) -> str:
        described = repr((reading, [(example.label, example.id) for example in examples], (other,)))
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    model, settings = support.model, support.settings
    levels = tuple(map(float, window or ()))[:2]
    reading = model.weights, model.preprocessing, settings.roi, settings.frame_size, levels
    roles = _normal(support), support.idle
    good = [example for label in roles for example in support.examples if example.label == label]
    return key([one for one in support.examples if one.label not in roles], key(good, settings.resolution))


def _normal(support: SupportSet) -> str:
    """Format 2 took a lone class for the normal one, also without `reject`."""
    others = [label for label in support.classes if label != support.idle]
    return support.normal or (others[0] if len(others) == 1 else "")


def _conformal_quantile(scores: np.ndarray, false_rejects: float) -> float:
    """Format 2's calibrated threshold."""
    rank, quantile = math.ceil((len(scores) + 1) * (1 - false_rejects)), NormalDist().inv_cdf
    tail = (
        quantile(1 - false_rejects) - quantile(len(scores) / (len(scores) + 1))
        if rank > len(scores)
        else 1e-3
    )
    return float(np.sort(scores)[:rank][-1] + tail * scores.std())


def _log_threshold(good: np.ndarray, degraded: np.ndarray, false_rejects: float) -> float:
    """Format 2's uncalibrated threshold, from the log scores of held-out examples and degraded copies."""
    count = len(good)
    margin = 1.2 if count == 1 else max(degraded.mean() - good.mean(), 0) / 2
    seen = 0.2 if count == 1 else max(math.sqrt(np.var([good, degraded], axis=1, ddof=1).mean()), 0.05)
    deviation = seen * (0.2 / seen) ** (4 / (count + 3)) * math.sqrt(1 + 1 / count)
    return float(good.mean() + margin + deviation * NormalDist().inv_cdf(1 - false_rejects))

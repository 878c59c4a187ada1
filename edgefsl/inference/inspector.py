"""From images to predictions by inspection: pass or fail, where the defect is, and which kind."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from edgefsl.errors import ImageError
from edgefsl.images import NamedImage, Region
from edgefsl.images.resize import Size
from edgefsl.inference.patch_encoder import Match, PatchEncoder, input_size, stacked
from edgefsl.prediction import Prediction, Status
from edgefsl.solvers.calibration import calibrated_threshold
from edgefsl.solvers.duplicates import duplicate_groups
from edgefsl.solvers.features import Features
from edgefsl.solvers.inspection import InspectionHead, Matches, heat_map, hot_spot
from edgefsl.solvers.patches import Bank
from edgefsl.solvers.screening import Screen, Screening
from edgefsl.support.example import Example
from edgefsl.support.support_set import Derived, Settings, SupportSet

MIN_VIEWS, MAX_COPIES = 3, 2  # with fewer views and more copies of one, likeness is no sign of a copy


def with_references(support: SupportSet, normal: str, encoder: PatchEncoder, progress: bool) -> SupportSet:
    """`support`, with the bank and the examples' matches. Only what it lacks goes through the network."""
    good, defects = _good_and_defects(support, normal)
    references_key, defects_key = _keys(support, normal)
    framing, sizes = support.example_framing, [support.roi[2:]] if support.roi else [one.size for one in good]
    if support.current("references", references_key) is None:
        size = input_size(sizes, support.settings.resolution, encoder.layout)
        bank, held_out, degraded = encoder.learn(
            _near_duplicate_groups(support, normal), _idle_examples(support), framing, size, progress
        )
        arrays = {field.name: getattr(bank, field.name) for field in fields(bank)} | {"size": np.array(size)}
        arrays |= _arrays("good", held_out) | _arrays("degraded", degraded)
        support = support.with_derived("references", Derived(references_key, arrays))
    if support.current("defects", defects_key) is None:
        bank, size = _bank_and_size(support)
        found = [_or_raise(match) for match in encoder.match(defects, framing, size, bank)]
        support = support.with_derived(
            "defects", Derived(defects_key, _arrays("defects", stacked(found, bank)))
        )
    return support


def has_references(support: SupportSet, normal: str) -> bool:
    """Whether `support` holds all that an Inspector needs."""
    return normal in support.classes and support.current("defects", _keys(support, normal)[1]) is not None


class Inspector:
    """An inspection head, with the support set that it was fitted on, as `with_references` left it."""

    def __init__(self, support: SupportSet, normal: str) -> None:
        self._support, self._normal = support, normal
        self._good = [group[0] for group in _near_duplicate_groups(support, normal)]
        _, self._defects = _good_and_defects(support, normal)
        self._kinds, targets = np.unique([example.label for example in self._defects], return_inverse=True)
        self._bank, self._size = _bank_and_size(support)
        good, degraded = (_matches(support.derived["references"], name) for name in ("good", "degraded"))
        defects = _matches(support.derived["defects"], "defects")
        self._matches = good, degraded, defects
        self._head = InspectionHead(good, degraded, defects, targets)

        places = support.classes.index(normal), support.classes.index(support.idle) if support.idle else None
        self._screen = Screen(support.features, support.targets, support.model.spread, *places)
        self.calibration_key = support.derived["defects"].key
        self._calibration = support.current("calibration", self.calibration_key)

    def needs_pooled(self, settings: Settings) -> bool:
        """Whether `predict` must be given the images' pooled features too."""
        return settings.reject or self._support.idle is not None

    def threshold(self, false_rejects: float) -> float:
        """The score that is an anomaly of 1."""
        if self._calibration is None:
            return math.exp(self._head.threshold(false_rejects))
        return math.exp(calibrated_threshold(np.log(self._calibration["scores"]), false_rejects))

    def example_anomalies(self, false_rejects: float) -> dict[str, float]:
        """By id: good examples against the bank without them, and defects with none of them taught."""
        good, degraded, defects = self._matches
        untaught = InspectionHead(good, degraded)
        threshold = self.threshold(false_rejects)
        return {
            example.id: math.exp(score) / threshold
            for examples, matches in ((self._good, good), (self._defects, defects))
            for example, score in zip(examples, untaught.scores(matches), strict=False)
        }

    def predict(
        self,
        encoder: PatchEncoder,
        sources: Sequence[NamedImage],
        pooled: Features | None,
        settings: Settings,
        progress: bool,
    ) -> list[Prediction | ImageError]:
        """One prediction or error for each image, which has no part in the others'."""
        screenings = [Screening()] * len(sources) if pooled is None else self._screen(pooled, settings.reject)
        pairs = list(zip(sources, screenings, strict=True))
        parts = [source for source, screening in pairs if not screening.is_idle]
        title = "Inspecting" if progress else None
        matches = iter(encoder.match(parts, self._support.framing, self._size, self._bank, title))
        threshold = self.threshold(settings.false_rejects)
        results: list[Prediction | ImageError] = []
        for source, screening in pairs:
            if screening.is_idle:
                results.append(self._idle(source.name, screening))
            elif isinstance(match := next(matches), ImageError):
                results.append(match)
            else:
                results.append(self._inspected(source.name, match, screening, threshold, settings))
        return results

    def _idle(self, name: str, screening: Screening) -> Prediction:
        idle = str(self._support.idle)
        shares = {idle: screening.idle_share, self._normal: 1 - screening.idle_share}
        answer = Prediction(
            name, idle, "ok", shares[idle], screening.novelty, nearest=self._support.of_class(idle)[0]
        )
        return self._with_shares(answer, shares)

    def _inspected(
        self, name: str, match: Match, screening: Screening, threshold: float, settings: Settings
    ) -> Prediction:
        found = stacked([match], self._bank)
        anomaly = math.exp(self._head.scores(found, screening)[0]) / threshold
        heatmap = heat_map(match.distances) * np.float32(anomaly / math.exp(found.scores[0]))
        if self._head.overall_scores(found)[0] > max(found.scores[0], math.log(threshold)):
            heatmap[:] = anomaly  # it is wrong as a whole, more than in any spot
        failure = self._head.failure_chance(anomaly)
        (naming,) = self._head.name(found)
        is_part = 1 - screening.idle_share
        shares = dict(zip(self._kinds.tolist(), is_part * failure * naming.probabilities, strict=True))
        shares |= {self._normal: is_part * (1 - failure), self._support.idle: screening.idle_share}

        label: str | None = None
        if anomaly <= 1:
            label = self._normal
        elif self._defects and not (settings.reject and (naming.is_unknown or screening.is_foreign)):
            label = str(self._kinds[naming.probabilities.argmax()])
        confidence = failure if label is None else float(shares[label])
        status: Status = "ok"
        if label is None or (settings.reject and match.clipped):
            label, status = None, "unknown"
        elif confidence < settings.min_confidence or match.clipped:
            status = "review"

        is_named = label not in (None, self._normal)
        nearest = self._defects[naming.nearest] if is_named else self._good[self._head.nearest_good(found)[0]]
        box = _in_source(hot_spot(heatmap), heatmap.shape, match.region) if anomaly > 1 else None
        answer = Prediction(name, label, status, confidence, screening.novelty, nearest=nearest)
        return self._with_shares(replace(answer, anomaly=anomaly, box=box, heatmap=heatmap), shares)

    def _with_shares(self, answer: Prediction, shares: Mapping[Any, float]) -> Prediction:
        classes = self._support.classes
        return replace(answer, _classes=classes, _row=np.array([shares.get(label, 0.0) for label in classes]))


def _good_and_defects(support: SupportSet, normal: str) -> tuple[list[Example], list[Example]]:
    defects = [example for example in support.examples if example.label not in (normal, support.idle)]
    return support.of_class(normal), defects


def _near_duplicate_groups(support: SupportSet, normal: str) -> list[list[Example]]:
    """The good examples, with copies of one view together. One left in the bank would flatter the others."""
    rows = np.flatnonzero(support.targets == support.classes.index(normal))
    numbers = duplicate_groups(support.features[rows], np.zeros_like(rows), support.model.spread)
    groups: dict[int, list[Example]] = {}
    for number, row in zip(numbers, rows, strict=True):
        groups.setdefault(number, []).append(support.examples[row])
    if len(groups) < MIN_VIEWS and max(map(len, groups.values())) > MAX_COPIES:
        return [[support.examples[row]] for row in rows]  # identical parts under a fixed camera
    return list(groups.values())


def _idle_examples(support: SupportSet) -> list[Example]:
    return [example for example in support.examples if example.label == support.idle]


def _in_source(cells: tuple[int, int, int, int], grid: tuple[int, ...], region: Region) -> Region:
    """A rectangle of the heat map's cells, in the pixels of the image that `region` was cropped from."""
    box = Region(*cells).scaled((grid[1], grid[0]), (region.width, region.height))
    return box._replace(x=box.x + region.x, y=box.y + region.y)


def _or_raise(match: Match | ImageError) -> Match:
    if isinstance(match, ImageError):
        raise match
    return match


def _keys(support: SupportSet, normal: str) -> tuple[str, str]:
    """The fingerprints of what the references, and the defects' matches, are worked out from."""
    good, defects = _good_and_defects(support, normal)
    references_key = support.fingerprint([*good, *_idle_examples(support)], support.settings.resolution)
    return references_key, support.fingerprint(defects, references_key)


def _bank_and_size(support: SupportSet) -> tuple[Bank, Size]:
    arrays = support.derived["references"].arrays
    width, height = arrays["size"].tolist()
    return Bank(*(arrays[field.name] for field in fields(Bank))), (width, height)


def _arrays(name: str, matches: Matches) -> dict[str, np.ndarray]:
    return {f"{name}_scores": matches.scores, f"{name}_descriptors": matches.descriptors}


def _matches(derived: Derived, name: str) -> Matches:
    return Matches(derived.arrays[f"{name}_scores"], derived.arrays[f"{name}_descriptors"])

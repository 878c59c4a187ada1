"""From the answers for an image's crops to its one prediction. Doubt may fail a part, but never pass it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgefsl._util.labels import class_for
from edgefsl.inference.encoding import EncodedScene
from edgefsl.locating.image_check import Flaw, ImageCheck
from edgefsl.prediction import Prediction, Verdict
from edgefsl.support.example import CropInfo, rows_of
from edgefsl.support.support_set import SupportSet

SEVERITY = {None: 0, "pass": 0, "fault": 1, "fail": 2}  # a part that has failed needs no second look


@dataclass(frozen=True)
class Rules:
    """Applies a support set's settings to what the heads say."""

    support: SupportSet

    @property
    def gives_verdict(self) -> bool:
        return self.support.inspects or self.support.settings.expect is not None

    def unreadable(self, path: str, error: str) -> Prediction:
        verdict: Verdict | None = "fault" if self.gives_verdict else None
        return Prediction(path, None, "error", error=error, verdict=verdict, reason=verdict and error)

    def decide(self, path: str, scene: EncodedScene, answers: Sequence[Prediction]) -> Prediction:
        """The image's prediction, from an answer for each of its crops."""
        support = self.support
        objects = [
            self._for_crop(answer, path, scene, crop.info)
            for answer, crop in zip(answers, scene.crops, strict=True)
        ]
        if not (support.settings.has_regions or support.empty_frames):
            return objects[0]
        present = [one for one in objects if one.label is None or one.label != support.idle]
        # With an expected count, that decides whether a region may be empty.
        counts = support.settings.expect is not None and not scene.is_one_object
        candidates = (present or objects) if counts or not support.inspects else objects
        answer = max(candidates, key=_badness) if candidates else self._empty(path, scene.flaw)
        answer = replace(answer, objects=tuple(objects), count=len(present))
        return self._counted(answer) if counts else answer

    def _for_crop(self, answer: Prediction, path: str, scene: EncodedScene, crop: CropInfo) -> Prediction:
        is_whole = crop.region[2:] == scene.size and not (self.support.empty_frames or crop.name)
        answer = replace(answer, path=path, region=None if is_whole else crop.region, name=crop.name)
        flaw = scene.flaw
        if self.gives_verdict and crop.name and answer.label and answer.label == self.support.idle:
            flaw = flaw or self._empty_check.flaw(crop.appearance)  # a covered region is not an empty one
        return self._judged(answer, flaw)

    @cached_property
    def _empty_check(self) -> ImageCheck:
        rows = rows_of(self.support.of_class(str(self.support.idle)))
        return ImageCheck([row.info.appearance for row in rows], self.support.window, strict=True)

    def _empty(self, path: str, flaw: Flaw | None) -> Prediction:
        """For a scene in which the finder sees nothing."""
        support = self.support
        row = np.array([label == support.idle for label in support.classes], np.float32)
        answer = Prediction(
            path,
            support.idle,
            "ok",
            1.0,
            0.0,
            nearest=support.empty_frames[0],
            _classes=support.classes,
            _row=row,
        )
        return self._judged(answer, flaw)

    def _judged(self, answer: Prediction, flaw: Flaw | None) -> Prediction:
        support, settings = self.support, self.support.settings
        if flaw and flaw.foreign and settings.reject and not self.gives_verdict:
            answer = replace(answer, label=None, status="unknown", reason=flaw.reason)
        elif flaw and (answer.status != "unknown" or self.gives_verdict):
            answer = replace(answer, status="review", reason=flaw.reason)
        elif answer.status == "ok" and (answer.confidence or 0) < settings.min_confidence:
            answer = replace(
                answer, status="review", reason=f"the confidence is under {settings.min_confidence:g}"
            )
        if not support.inspects:
            return answer
        if answer.status == "review":
            return replace(answer, verdict="fault")
        if answer.label == support.normal:
            return replace(answer, verdict="pass")
        return replace(
            answer,
            verdict="fail",
            reason="there is no part" if answer.label == support.idle and answer.label else None,
        )

    def _counted(self, answer: Prediction) -> Prediction:
        """With the expected count in the verdict."""
        doubtful = next((one for one in (answer, *answer.objects) if one.status == "review"), None)
        if doubtful and answer.verdict != "fail":
            return replace(answer, status="review", verdict="fault", reason=doubtful.reason)
        if reason := self._miscount(answer):
            return replace(answer, verdict="fail", reason=reason)
        if self.support.inspects:
            return answer
        if any(one.status == "unknown" for one in answer.objects) and self.support.settings.reject:
            return replace(answer, verdict="fail", reason="an object fits no class")
        return replace(answer, verdict="pass")

    def _miscount(self, answer: Prediction) -> str | None:
        expect = self.support.settings.expect
        if not isinstance(expect, Mapping):
            return None if answer.count == expect else f"the count is {answer.count}, not {expect}"
        found = Counter(one.label for one in answer.objects)
        counts = {label: found[class_for(label, self.support.classes)] for label in expect}
        wrong = [
            f"the count of {label} is {counts[label]}, not {expect[label]}"
            for label in expect
            if counts[label] != expect[label]
        ]
        return "; ".join(wrong) or None


def _badness(answer: Prediction) -> tuple[int, float, int]:
    """Ranks objects: the worst verdict, then the highest anomaly, then the largest."""
    return SEVERITY[answer.verdict], answer.anomaly or 0.0, answer.region.area if answer.region else 0

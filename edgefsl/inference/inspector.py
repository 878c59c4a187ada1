"""Inspector: passes or fails the crops of one bank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgefsl.inspection.head import InspectionHead
from edgefsl.inspection.matches import Matches
from edgefsl.inspection.references import References
from edgefsl.locating.image_check import Appearance, ImageCheck
from edgefsl.prediction import Prediction
from edgefsl.solvers import Features, PooledHead
from edgefsl.solvers.novelty import typical_spread
from edgefsl.support.example import Row, count_images, features_of
from edgefsl.support.support_set import SupportSet

MIN_GOOD_EXAMPLES = 5  # fewer can't show how much good parts vary
# Under `reject`, pooled features tell other objects apart.
MIN_NOVELTY_THRESHOLD = 0.16  # look-alike examples would give one so low that soft focus failed
CATEGORY_SPREAD = 0.65  # of the backbone's typical spread: examples this varied are a category, not one part


@dataclass(frozen=True, eq=False)
class Inspector:
    """It works from any thread. Each of the matches has a row for each of the crops before it."""

    support: SupportSet
    good: Sequence[Row]
    references: References
    defects: Sequence[Row]
    defect_matches: Matches | None
    calibration: Matches | None
    calibrated: int  # the images that those came from

    @cached_property
    def head(self) -> InspectionHead:
        kinds = np.array([self._kinds.index(row.example.label) for row in self.defects], np.intp)
        return InspectionHead(
            self.references, self.defect_matches, kinds, self.calibration, self._ratio or 1.0
        )

    @property
    def outliers(self) -> list[Row]:
        """The good examples that are left out, because they are far from every other."""
        return [self.good[index] for index in self.references.outliers]

    @cached_property
    def doubt(self) -> str | None:
        """Why no part can pass, if none can."""
        lacking = MIN_GOOD_EXAMPLES - count_images(self._trusted)
        if lacking <= 0 or self.calibration or self._ratio:
            return None
        return (
            f"nothing passes with under {MIN_GOOD_EXAMPLES} good examples: add {lacking} more, or calibrate"
        )

    def activate(self) -> None:
        """Fit the heads now."""
        self.head.threshold(self.support.settings.false_rejects)
        if self.support.settings.reject:
            self._good_head.threshold()

    def with_defects(self, rows: Sequence[Row]) -> "Inspector":
        """Taught only those of its defects that are among `rows`."""
        chosen = set(rows)
        kept = [index for index, row in enumerate(self.defects) if row in chosen]
        matches = self.defect_matches[kept] if self.defect_matches and kept else None
        return replace(self, defects=[self.defects[index] for index in kept], defect_matches=matches)

    def untaught_anomalies(self) -> dict[Row, float]:
        """Those of the defects' crops, by the good examples alone."""
        if not self.defect_matches:
            return {}
        anomalies = self.with_defects([]).head.anomalies(
            self.defect_matches, self.support.settings.false_rejects
        )
        return dict(zip(self.defects, anomalies.tolist(), strict=True))

    def held_out_anomalies(self) -> dict[Row, float]:
        good, defects = self.head.held_out_anomalies(self.support.settings.false_rejects)
        return {self.good[index]: anomaly for index, anomaly in good.items()} | {
            self.defects[index]: anomaly for index, anomaly in defects.items()
        }

    def predict(self, matches: Matches, appearance: Appearance, features: Features) -> Prediction:
        """For one crop. Only `reject` needs its pooled `features`."""
        support, settings = self.support, self.support.settings
        novelty = relative_novelty = None
        if settings.reject:
            novelty = self._good_head.classify(features)[1]
            relative_novelty = novelty / self._novelty_threshold
        is_category = settings.reject and self._is_category
        [found] = self.head.judge(
            matches, settings.false_rejects, settings.reject, relative_novelty, is_category
        )

        chances = {str(support.normal): 1 - found.failure}
        if found.shares is not None:
            chances |= dict(zip(self._kinds, (found.failure * found.shares).tolist(), strict=True))
        label, nearest, reason = None, self.good[found.nearest_good], None
        if found.anomaly <= 1:
            flaw = self._check.flaw(appearance)
            label, reason = support.normal, flaw.reason if flaw else self.doubt
        elif found.kind is not None and found.nearest_defect is not None:
            label, nearest = self._kinds[found.kind], self.defects[found.nearest_defect]
        return Prediction(
            path="",
            label=label,
            status="review" if reason else "ok" if label else "unknown",
            confidence=chances[label] if label else found.failure,
            novelty=None if novelty is None else float(novelty[0]),
            nearest=nearest.example,
            anomaly=found.anomaly,
            box=found.boxes[0] if found.boxes else None,
            heatmap=found.heatmap,
            reason=reason,
            boxes=found.boxes,
            _classes=support.classes,
            _row=np.array([chances.get(name, 0.0) for name in support.classes]),
        )

    @cached_property
    def _kinds(self) -> list[str]:
        return sorted({row.example.label for row in self.defects})

    @cached_property
    def _ratio(self) -> float | None:
        return self.support.calibration_ratio("anomaly", [str(self.support.normal)])

    @cached_property
    def _trusted(self) -> list[Row]:
        outliers = set(self.outliers)
        return [row for row in self.good if row not in outliers]

    @cached_property
    def _check(self) -> ImageCheck:
        """To pass, a crop must look like the good examples, and not only like a defect or the empty scene."""
        return ImageCheck([row.info.appearance for row in self._trusted], self.support.window, strict=True)

    @cached_property
    def _good_head(self) -> PooledHead:
        one_class = np.zeros(len(self._trusted), np.intp)
        return PooledHead(features_of(self._trusted), one_class, self.support.model.spread, alone=True)

    @cached_property
    def _novelty_threshold(self) -> float:
        return max(self._good_head.threshold(), MIN_NOVELTY_THRESHOLD)

    @cached_property
    def _is_category(self) -> bool:
        head = self._good_head
        return (
            len(head.targets) > 1
            and typical_spread(head.support.pooled, head.targets) > CATEGORY_SPREAD * head.spread
        )

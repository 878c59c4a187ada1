"""Classifying crops by their pooled features."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgefsl.encoder import Encoder
from edgefsl.errors import InputError
from edgefsl.inference.copies import Copies
from edgefsl.inference.example_crops import ExampleCutter
from edgefsl.locating.image_check import Appearance
from edgefsl.prediction import Prediction
from edgefsl.solvers import Features, PooledHead, SolverOptions, adapt
from edgefsl.solvers.calibration import MIN_CALIBRATION_IMAGES
from edgefsl.solvers.heads import UNKNOWN
from edgefsl.support.example import Row, count_images, features_of, rows_of

MAX_AUGMENT = 100


@dataclass(frozen=True)
class HeadOptions:
    """Which head to use. `Classifier.predict` documents the options."""

    solver: SolverOptions = SolverOptions()  # noqa: RUF009
    alone: bool = True
    augment: int = 0
    grey: bool = False  # fit it on grey copies of the examples

    def __post_init__(self) -> None:
        if self.augment not in range(MAX_AUGMENT + 1):
            raise InputError(f"augment must be a whole number from 0 to {MAX_AUGMENT}, not {self.augment!r}")
        if self.augment and self.solver.solver != "cosine":
            raise InputError(f"augment is an option of the cosine solver, not of {self.solver.solver}")


INDUCTIVE = HeadOptions()


class CropClassifier:
    """Labels crops by a support set's examples. It fits each head once, and works from any thread."""

    def __init__(self, cutter: ExampleCutter, encoder: Encoder, left_out: Container[Row]) -> None:
        self._support = support = cutter.support
        examples = support.classified
        rows = rows_of(examples)
        self._kept = [index for index, row in enumerate(rows) if row not in left_out]
        self._rows, self._copies = [rows[index] for index in self._kept], Copies(examples, cutter, encoder)
        self._labels = sorted({example.label for example in examples})
        index = {label: target for target, label in enumerate(self._labels)}
        self._targets = np.array([index[row.example.label] for row in self._rows], np.intp)
        self._columns = [column for column, label in enumerate(support.classes) if label in index]
        self._kernel = encoder.backend.kernel
        self._heads: dict[HeadOptions, PooledHead] = {}

    def head(self, options: HeadOptions = INDUCTIVE) -> PooledHead:
        if options not in self._heads:
            self._heads[options] = self._fit(options, self._known_novelty)
        return self._heads[options]

    def check(self, options: HeadOptions) -> None:
        """Refuse options that don't go together."""
        if self._rows:
            self.head(options)

    def activate(self) -> None:
        """Fit what predicting a frame needs. Grey copies are made only once a grey frame has come."""
        for grey in {False, self._copies.has_grey} if self._rows else ():
            self._predictions(self._features[:1], HeadOptions(grey=grey))

    def predict(
        self, queries: Features, appearances: Sequence[Appearance], options: HeadOptions
    ) -> list[Prediction]:
        """One prediction a row. Grey crops, as from a camera at night, are compared with grey copies."""
        if not self._rows:
            return [Prediction("", None, "unknown")] * len(queries)
        grey = np.array([one.grey and not one.flat for one in appearances], bool)
        grey &= grey.any() and len(self._grey_classes) < len(self._labels)
        # Being grey may be what marks some classes, so they come first.
        if grey.any() and self._grey_classes:
            grey &= ~np.isin(self.head().predict(queries).answers, self._grey_classes)
        groups = {
            in_grey: iter(
                self._predictions(queries[_selection(grey == in_grey)], replace(options, grey=in_grey))
            )
            for in_grey in set(grey.tolist())
        }
        return [next(groups[in_grey]) for in_grey in grey.tolist()]

    def _predictions(self, queries: Features, options: HeadOptions) -> list[Prediction]:
        support, settings = self._support, self._support.settings
        scores = self.head(options).predict(queries, settings.false_rejects, settings.reject)
        probabilities = scores.probabilities
        if len(self._labels) < len(support.classes):
            probabilities = np.zeros((len(queries), len(support.classes)), np.float32)
            probabilities[:, self._columns] = scores.probabilities
        columns = scores.answers, scores.confidence, scores.novelty, scores.nearest
        return [
            Prediction(
                path="",
                label=None if answer == UNKNOWN else self._labels[answer],
                status="unknown" if answer == UNKNOWN else "ok",
                confidence=confidence,
                novelty=novelty,
                nearest=self._rows[nearest].example,
                _classes=support.classes,
                _row=row,
            )
            for row, answer, confidence, novelty, nearest in zip(
                probabilities, *(np.asarray(column).tolist() for column in columns), strict=True
            )
        ]

    def _fit(self, options: HeadOptions, known_novelty: np.ndarray | None) -> PooledHead:
        support, unlabelled = self._support, self._support.unlabelled
        features = self._copies.in_grey()[self._kept] if options.grey else self._features
        has_idle = support.idle in self._labels and len(self._labels) > 1
        is_adapted = unlabelled is not None and len(self._labels) > 1 and not support.inspects
        return PooledHead(
            features,
            self._targets,
            support.model.spread,
            options.solver,
            alone=options.alone,
            adapted=adapt(features.pooled, self._targets, np.asarray(unlabelled)) if is_adapted else None,
            augmented=[
                self._copies.augmented(view, options.grey)[self._kept] for view in range(options.augment)
            ],
            kernel=self._kernel,
            idle=self._labels.index(str(support.idle)) if has_idle else None,
            calibration=known_novelty,
            ratio=support.calibration_ratio("novelty", self._labels) or 1.0,
        )

    @cached_property
    def _features(self) -> Features:
        return features_of(self._rows)

    @cached_property
    def _accepted(self) -> list[Row]:
        """The crops of the calibration's images, if they set the threshold of `reject`."""
        support = self._support
        is_used = support.settings.reject and not support.inspects
        rows = support.calibration_rows(self._labels) if is_used else []
        return rows if count_images(rows) >= MIN_CALIBRATION_IMAGES else []

    @cached_property
    def _known_novelty(self) -> np.ndarray | None:
        return self._fit(INDUCTIVE, None).classify(features_of(self._accepted))[1] if self._accepted else None

    @property
    def calibrated(self) -> int:
        """The number of calibration images that set the threshold."""
        return count_images(self._accepted)

    @cached_property
    def _grey_classes(self) -> list[int]:
        """The classes whose examples are all in grey."""
        seen = [
            (target, row.info.appearance)
            for target, row in zip(self._targets.tolist(), self._rows, strict=True)
        ]
        grey = {target for target, one in seen if one.grey and not one.flat}
        return sorted(grey - {target for target, one in seen if not one.grey})


def _selection(chosen: np.ndarray) -> np.ndarray | slice:
    return slice(None) if chosen.all() else chosen  # a slice makes no copy

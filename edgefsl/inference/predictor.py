"""From the queries' pooled features to predictions, through a head that is fitted once for each method."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgefsl.encoder import Encoder, Encoding
from edgefsl.errors import InputError
from edgefsl.images import NetworkInput
from edgefsl.prediction import Prediction, Status
from edgefsl.solvers import Features, Kernel, SolverOptions, adapt, fit_head
from edgefsl.solvers.calibration import calibrated_threshold
from edgefsl.solvers.heads import Head
from edgefsl.support.augmentation import MAX_VIEWS, altered
from edgefsl.support.example import Example
from edgefsl.support.support_set import Settings, SupportSet

BLOCK = 2048  # queries compared with every example at a time
LONE_CLASS_LOGIT = 3.0  # at a novelty of 0: a confidence of 95%, which falls to 50% at the threshold


class Method(NamedTuple):
    """The arguments of `Classifier.predict` that decide which head is fitted."""

    options: SolverOptions = SolverOptions()
    alone: bool = True
    augment: int = 0
    grey: bool = False  # fit it on grey copies of the examples


class Predictor:
    """Classifies images by one support set.

    Args:
        support: The examples.
        kernel: The solver's accelerator, if there is one.
        copies: Gives the features of altered copies of the examples, for the methods that learn from those.
    """

    def __init__(
        self, support: SupportSet, kernel: Kernel | None = None, copies: "Copies | None" = None
    ) -> None:
        self._support, self._kernel, self._copies = support, kernel, copies
        self._fitted: dict[Method, tuple[Head, Features]] = {}
        self.calibration_key = support.fingerprint(support.examples)
        self._calibration = support.current("calibration", self.calibration_key)

    def head(self, method: Method) -> Head:
        """The head for `method`. It refuses options that don't go together."""
        if method not in self._fitted:
            self._fitted[method] = self._fit(method)
        return self._fitted[method][0]

    def threshold(self, false_rejects: float, method: Method = Method()) -> float:  # noqa: B008
        """The novelty above which an image is unknown."""
        if self._calibration is None:
            return self.head(method).threshold(false_rejects)
        return calibrated_threshold(self._calibration["scores"], false_rejects)

    def predict(self, queries: Encoding, method: Method, settings: Settings) -> dict[int, Prediction]:
        """A prediction for each image that was read, by its position."""
        # A grey frame, as from a camera at night, is compared with grey copies of the examples.
        grey = np.array([one.grey and not one.flat for one in queries.appearances], bool)
        grey &= not self._support.has_grey_class
        results: dict[int, Prediction] = {}
        for in_grey in set(grey.tolist()):
            positions = np.compress(grey == in_grey, queries.indices).tolist()
            group = queries if len(positions) == len(queries.sources) else queries[positions]
            results.update(
                zip(positions, self._answers(group, method._replace(grey=in_grey), settings), strict=True)
            )
        return results

    def _answers(self, queries: Encoding, method: Method, settings: Settings) -> Iterator[Prediction]:
        classes = self._support.classes
        rows, novelties = self.head(method).predict(queries.features)
        threshold = self.threshold(settings.false_rejects, method) if settings.reject else np.inf
        if len(classes) == 1:
            logits = LONE_CLASS_LOGIT * (1 - np.maximum(novelties, 0) / max(threshold, 1e-6))
            rows = (1 + np.tanh(logits[:, None] / 2)) / 2
        nearest = self._nearest(queries.features, self._fitted[method][1])
        for name, appearance, row, novelty in zip(
            queries.names, queries.appearances, rows, novelties.tolist(), strict=True
        ):
            best = row.argmax()
            clipped = appearance.clipped  # the network did not see how far out some values lie
            status: Status = "ok"
            if settings.reject and (novelty > threshold or clipped):
                status = "unknown"
            elif float(row[best]) < settings.min_confidence or clipped:
                status = "review"
            label = None if status == "unknown" else classes[best]
            yield Prediction(
                name,
                label,
                status,
                float(row[best]),
                novelty,
                nearest=next(nearest),
                _classes=classes,
                _row=row,
            )

    def _nearest(self, queries: Features, examples: Features) -> Iterator[Example]:
        for start in range(0, len(queries), BLOCK):
            similarities = queries.pooled[start : start + BLOCK] @ examples.pooled.T
            yield from (self._support.examples[index] for index in similarities.argmax(axis=1))

    def _fit(self, method: Method) -> tuple[Head, Features]:
        if method.augment not in range(MAX_VIEWS + 1):
            raise InputError(f"augment must be a whole number from 0 to {MAX_VIEWS}, not {method.augment!r}")
        if method.augment and method.options.solver != "cosine":
            raise InputError(f"augment is an option of the cosine solver, not of {method.options.solver}")

        support, copies = self._support, self._copies
        features = copies.in_grey(support) if copies and method.grey else support.features
        views = (
            [copies.altered(support, view, method.grey) for view in range(method.augment)] if copies else []
        )
        unlabelled = support.unlabelled
        head = fit_head(
            features,
            support.targets,
            support.model.spread,
            method.options,
            alone=method.alone,
            adapted=None if unlabelled is None else adapt(features.pooled, support.targets, unlabelled),
            augmented=views,
            kernel=self._kernel,
            idle=support.classes.index(support.idle) if support.idle else None,
        )
        return head, features


class Copies:
    """Embeds altered copies of examples. It keeps the grey ones from one support set to the next."""

    def __init__(self, encoder: Encoder, progress: bool) -> None:
        self._encoder, self._progress = encoder, progress
        self._grey: dict[bytes, Features] = {}  # by the features in colour

    def altered(self, support: SupportSet, view: int, grey: bool) -> Features:
        """The features of one random view of each example."""

        def alter(ready: NetworkInput) -> NetworkInput:
            return altered(ready.in_grey() if grey else ready, view)

        return self._encoder.encode(support.examples, support.example_framing, alter=alter).features

    def in_grey(self, support: SupportSet) -> Features:
        """The features of grey copies of the examples. Each copy is embedded once."""
        keys, known = [row.tobytes() for row in support.features.pooled], self._grey
        lacking = {key: one for key, one in zip(keys, support.examples, strict=True) if key not in known}
        copies = self._encoder.encode(
            list(lacking.values()),
            support.example_framing,
            alter=NetworkInput.in_grey,
            progress=self._progress,
        )
        known = known | {key: copies.features[row : row + 1] for row, key in enumerate(lacking)}
        self._grey = {key: known[key] for key in keys}
        return Features.concatenate([known[key] for key in keys])

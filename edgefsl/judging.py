"""From the queries' features to predictions."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgefsl.encoder import Encoder
from edgefsl.errors import InputError
from edgefsl.prediction import Prediction, Status
from edgefsl.solvers import SolverOptions, solve_task
from edgefsl.support.augmentation import MAX_VIEWS, augmented
from edgefsl.support.support_set import SupportSet

log = logging.getLogger(__name__)

BLOCK = 2048  # queries compared with every example at a time
DEFAULT_SOLVER = (SolverOptions(), SolverOptions(iterations=SolverOptions().steps))  # both ways to ask for it


@dataclass(frozen=True)
class Judge:
    """A support set and the rules to judge by. Bad rules are refused before any image is read."""

    support: SupportSet
    encoder: Encoder
    options: SolverOptions
    reject: bool
    min_confidence: float
    alone: bool
    augment: int

    def __post_init__(self) -> None:
        classes = self.support.classes
        if not classes:
            raise InputError("the classifier has no examples: add some first")
        if len(classes) == 1 and not self.reject:
            raise InputError(
                f"{classes[0]} (with {self.support.examples[0].name}) is the only class: "
                "add a second class, or use --reject (reject=True) to find what is unlike this one"
            )
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"min_confidence must be from 0 to 1, not {self.min_confidence}")
        if self.augment not in range(MAX_VIEWS + 1):
            raise InputError(f"augment must be a whole number from 0 to {MAX_VIEWS}, not {self.augment!r}")
        if self.augment and self.options.solver != "cosine":
            raise InputError(f"augment is an option of the cosine solver, not of {self.options.solver}")
        if self.alone and not self._default_solver:
            raise InputError("images judged alone go to a fixed classifier, which takes no solver options")
        if self.support.adaptation and not self._default_solver:
            log.warning("These solver options start from the examples, and leave the adaptation unused")

    @property
    def _default_solver(self) -> bool:
        return self.options in DEFAULT_SOLVER

    def predictions(self, names: Sequence[str], queries: np.ndarray) -> Iterator[Prediction]:
        """One prediction for each row of `queries` (Q, D)."""
        if not len(queries):
            return
        support = self.support
        fixed = self._default_solver and (self.alone or support.adaptation is not None or len(queries) == 1)
        rows = support.head.probabilities(queries) if fixed else self._solve(queries)
        together = not fixed and self.options.takes_prior
        novelties = support.novelty.scores(queries, together=together).tolist()
        for name, row, novelty, nearest in zip(names, rows, novelties, self._nearest(queries), strict=True):
            best = row.argmax()
            confidence = float(row[best])
            status = self._status(confidence, novelty)
            label = None if status == "unknown" else support.classes[best]
            example = support.examples[nearest]
            yield Prediction(name, label, status, confidence, novelty, None, example, support.classes, row)

    def _solve(self, queries: np.ndarray) -> np.ndarray:
        features, targets = augmented(self.support, self.encoder, self.augment)
        gpu = self.encoder.backend.on_gpu
        return solve_task(features, targets, queries, self.options, gpu=gpu)

    def _nearest(self, queries: np.ndarray) -> Iterator[int]:
        for start in range(0, len(queries), BLOCK):
            yield from (queries[start : start + BLOCK] @ self.support.features.T).argmax(axis=1)

    def _status(self, confidence: float, novelty: float) -> Status:
        if self.reject and novelty > self.support.novelty.threshold:
            return "unknown"
        return "review" if confidence < self.min_confidence else "ok"

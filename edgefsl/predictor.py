"""From the queries' features to predictions, through a head."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgefsl.images.framing import Appearance
from edgefsl.prediction import Prediction, Status
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import Head
from edgefsl.support.example import Example
from edgefsl.support.support_set import Settings

BLOCK = 2048  # queries compared with every example at a time


@dataclass(frozen=True, eq=False)
class Predictor:
    """A head, with the examples that it was fitted on."""

    head: Head
    classes: tuple[str, ...]
    examples: tuple[Example, ...]
    pooled: np.ndarray  # (S, D)

    def predict(
        self,
        names: Sequence[str],
        queries: Features,
        appearances: Sequence[Appearance],
        settings: Settings,
    ) -> Iterator[Prediction]:
        """One prediction for each row of `queries`."""
        scores = self.head.predict(queries)
        threshold = self.head.threshold() if settings.reject else np.inf
        nearest = self._nearest(queries.pooled)
        for index, (row, novelty) in enumerate(
            zip(scores.probabilities, scores.novelty.tolist(), strict=True)
        ):
            best = row.argmax()
            clipped = appearances[index].clipped  # the network did not see how far out some values lie
            status: Status = "ok"
            if settings.reject and (novelty > threshold or clipped):
                status = "unknown"
            elif float(row[best]) < settings.min_confidence or clipped:
                status = "review"
            label = None if status == "unknown" else self.classes[best]
            yield Prediction(
                names[index], label, status, float(row[best]), novelty, None, next(nearest), self.classes, row
            )

    def _nearest(self, queries: np.ndarray) -> Iterator[Example]:
        for start in range(0, len(queries), BLOCK):
            similarities = queries[start : start + BLOCK] @ self.pooled.T
            yield from (self.examples[index] for index in similarities.argmax(axis=1))

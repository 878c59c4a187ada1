"""Percentiles of a run of any length, in fixed memory."""

from collections import Counter
from itertools import accumulate


class Latencies:
    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def add(self, milliseconds: float) -> None:
        self._counts[float(f"{milliseconds:.3g}")] += 1  # three digits make at most 900 bins a decade

    def __len__(self) -> int:
        return self._counts.total()

    def percentile(self, percent: float) -> float:
        values = sorted(self._counts)
        running = accumulate(self._counts[value] for value in values)
        rank = len(self) * percent / 100
        return next(value for value, seen in zip(values, running, strict=True) if seen >= rank)

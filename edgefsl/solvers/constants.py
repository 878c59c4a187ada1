"""The default solver's constants. docs/methods.md explains them, and how they are fitted.

Lengths are in units of the support set's own spread, so the constants carry over between backbones.
"""

from typing import NamedTuple

import numpy as np

SCARCITY_POWER = 1.5


class Constants(NamedTuple):
    """`_one` holds at one shot and `_many` at very many. `_shared` is divided by the number of classes."""

    # Ridge regression on the examples
    ridge_penalty: float = 0.29
    small_class_boost: float = 0.666
    small_class_boost_shared: float = 1.17
    # The neighbour graph
    duplicate_sharpness: float = 9.62
    link_sharpness: float = 11.9
    # Label propagation
    example_pull: float = 25.6
    ridge_pull_many: float = 4.8
    query_pull_one: float = 6.65
    query_pull_many: float = 2.11
    balancing_one: float = 1.59
    balancing_many: float = 5.54
    crowding: float = 0.299
    # Evidence that the classes are uneven, which turns the balancing off
    shift_one: float = 22.7
    shift_many: float = 96.4
    lean: float = 20.1
    skew_many: float = 20.8
    # The answer, in units of TIM's logits
    propagation_weight: float = 1.27
    vote_weight_many: float = 8.6
    ridge_weight: float = 9.73
    ridge_weight_alone: float = 21.4
    rare_class_boost: float = 1.49
    rare_class_boost_shared: float = 1.95
    half_trust_queries: float = 25.7
    # Calibration
    alone_sharpness: float = 0.589
    together_sharpness: float = 0.409


FITTED = Constants()


class Settings(NamedTuple):
    """The constants that depend on the shots and the number of classes, worked out for one support set."""

    small_class_boost: float
    ridge_pull: float
    query_pull: float
    balancing: float
    shift_evidence: float
    skew_evidence: float
    vote_weight: float
    ridge_weight: float
    rare_class_boost: float

    @classmethod
    def of(cls, shots: np.ndarray, c: Constants) -> "Settings":
        scarcity = float((shots**-SCARCITY_POWER).mean())

        def blend(one: float, many: float) -> float:
            return scarcity * one + (1 - scarcity) * many

        ridge_pull = blend(0, c.ridge_pull_many)
        return cls(
            c.small_class_boost + c.small_class_boost_shared / len(shots),
            ridge_pull,
            blend(c.query_pull_one, c.query_pull_many),
            blend(c.balancing_one, c.balancing_many),
            blend(c.shift_one, c.shift_many),
            blend(0, c.skew_many),
            blend(0, c.vote_weight_many),
            c.ridge_weight - c.propagation_weight * ridge_pull,  # less what the propagation brings along
            c.rare_class_boost + c.rare_class_boost_shared / len(shots),
        )

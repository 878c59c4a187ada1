"""The default solver's constants, under the symbols that docs/reference/methods.md uses in its equations.

Lengths are in units of the examples' own spread, so one set of constants serves every backbone.
"""

from typing import NamedTuple

# Set by hand
NEAR_DUPLICATE = 0.1  # the distance between near-duplicates' features, as a share of that between classes
MAX_MASS_PER_CLASS = 15.0  # the queries that a folder of any size counts as
STEPS = 8  # of label propagation
STANDARD_SCALE = 6.0  # TIM's temperature: the paper's 15, for features whose variance is 0.4


class Constants(NamedTuple):
    """`python -m benchmarks.accuracy.fit_constants` fits them by likelihood."""

    # The ridge regression, which answers for a query on its own
    ridge_penalty: float = 0.35  # λ
    small_class_boost: float = 0.389  # b
    logit_scale: float = 11.9  # κ
    # Label propagation
    affinity_sharpness: float = 10.7  # θ
    neighbour_pull: float = 7.48  # β
    ridge_pull: float = 1.19  # φ
    balancing: float = 4.66  # η
    gate_sharpness: float = 12.1  # g
    # The answer
    tim_weight: float = 0.139  # τ
    rare_class_boost: float = 0.34  # μ
    half_trust: float = 27.7  # h
    softening: float = 2.46  # ω


FITTED = Constants()

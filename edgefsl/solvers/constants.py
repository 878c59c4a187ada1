"""The default solver's constants, under the symbols that docs/methods.md uses in its equations.

Lengths are in units of the examples' own spread, so one set of constants serves every backbone.
"""

from typing import NamedTuple


class Constants(NamedTuple):
    """`python -m benchmarks.accuracy.fit_constants` fits them by likelihood."""

    # The ridge regression, which answers for a query on its own
    ridge_penalty: float = 0.355  # λ
    small_class_boost: float = 0.445  # b
    ridge_scale: float = 11.9  # κ
    # Label propagation
    affinity_sharpness: float = 10.6  # θ
    example_pull: float = 21.4  # ε
    ridge_pull: float = 5.84  # φ
    query_pull: float = 6.49  # β
    crowding: float = 0.8  # c
    balancing: float = 3.57  # η
    shift_gate: float = 1.66  # g
    skew_gate: float = 7.47  # ζ
    # The answer
    tim_weight: float = 1.55  # τ
    propagation_weight: float = 0.26  # ω
    vote_weight: float = 6.44  # ψ
    rare_class_boost: float = 3.55  # μ
    half_trust: float = 42.1  # h


FITTED = Constants()

"""The default solver's constants, under the symbols that docs/methods.md uses in its equations.

Lengths are in units of the examples' own spread, so one set of constants serves every backbone.
"""

from typing import NamedTuple


class Constants(NamedTuple):
    """`python -m benchmarks.accuracy.fit_constants` fits them by likelihood."""

    # The ridge regression, which answers for a query on its own
    ridge_penalty: float = 0.369  # λ
    small_class_boost: float = 0.248  # b
    ridge_scale: float = 12.2  # κ
    # Label propagation
    affinity_sharpness: float = 10.0  # θ
    example_pull: float = 16.1  # ε
    ridge_pull: float = 5.76  # φ
    query_pull: float = 6.83  # β
    crowding: float = 0.833  # c
    balancing: float = 4.25  # η
    shift_gate: float = 1.57  # g
    skew_gate: float = 5.26  # ζ
    # The answer
    tim_weight: float = 1.41  # τ
    propagation_weight: float = 0.389  # ω
    vote_weight: float = 5.76  # ψ
    rare_class_boost: float = 3.44  # μ
    half_trust: float = 32.3  # h


FITTED = Constants()

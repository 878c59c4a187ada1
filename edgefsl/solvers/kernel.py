"""What the solvers ask of an accelerator, and the constants that its code shares with theirs."""

from typing import Protocol

import numpy as np

from edgefsl.solvers import graph, prior, prototypes, ridge, tim_adm
from edgefsl.solvers.options import SolverOptions

# The numbers that a kernel's source may name, beside the fields of `constants.FITTED`.
SHARED_CONSTANTS: dict[str, float] = {
    "SCALE": prototypes.SCALE,
    "TINY": prototypes.TINY,
    "SHARPENING": tim_adm.SHARPENING,
    "SUPPORT_WEIGHT": tim_adm.SUPPORT_WEIGHT,
    "FLOOR": graph.FLOOR,
    "MIN_VARIANCE": ridge.MIN_VARIANCE,
    "STEPS": prior.STEPS,
    "INERTIA": prior.INERTIA,
    "PSEUDO_COUNT": prior.PSEUDO_COUNT,
    "LARGE_CLASS": prior.LARGE_CLASS,
    "STANDARD_SCALE": prior.STANDARD_SCALE,
}


class ResidentFeatures(Protocol):
    """Unit features (M, D) that stay on the accelerator while tasks are drawn from them."""

    def solve(self, indices: np.ndarray, targets: np.ndarray, options: SolverOptions) -> np.ndarray:
        """Probabilities (B, Q, K). Each row of `indices` (B, N) lists S examples, then the queries."""


class Kernel(Protocol):
    """A twin of the NumPy solvers, for the tasks that it takes."""

    def takes(self, examples: int, queries: int, classes: int, options: SolverOptions) -> bool:
        """Whether it can solve a task of this size."""

    def solve_task(
        self, support: np.ndarray, targets: np.ndarray, queries: np.ndarray, options: SolverOptions
    ) -> np.ndarray:
        """Probabilities (Q, K), from unit features (S, D) and (Q, D)."""

    def Episodes(self, features: np.ndarray) -> ResidentFeatures:
        """Upload unit features (M, D)."""

"""What the solvers ask of an accelerator, and the constants that its code shares with theirs."""

from typing import Protocol

import numpy as np

from edgefsl.solvers import constants, graph, prototype, ridge, task, tim_adm
from edgefsl.solvers.options import SolverOptions

# The numbers that a kernel's source may name, beside the fields of `constants.FITTED`.
SHARED_CONSTANTS: dict[str, float] = {
    "SCALE": prototype.SCALE,
    "TINY": task.TINY,
    "SHARPENING": tim_adm.SHARPENING,
    "SUPPORT_WEIGHT": tim_adm.SUPPORT_WEIGHT,
    "MAX_MASS_PER_CLASS": constants.MAX_MASS_PER_CLASS,
    "FLOOR": graph.FLOOR,
    "MIN_VARIANCE": ridge.MIN_VARIANCE,
    "STEPS": constants.STEPS,
    "NEAR_DUPLICATE": constants.NEAR_DUPLICATE,
    "STANDARD_SCALE": constants.STANDARD_SCALE,
}


class ResidentFeatures(Protocol):
    """Unit features (M, D) that stay on the accelerator while tasks are drawn from them."""

    def solve(self, indices: np.ndarray, targets: np.ndarray, options: SolverOptions) -> np.ndarray:
        """Probabilities (B, Q, K). Each row of `indices` (B, N) lists S examples, then the queries."""


class Kernel(Protocol):
    """A twin of the NumPy solvers, for the tasks that it takes."""

    def takes(
        self, examples: int, queries: int, classes: int, options: SolverOptions, tasks: int = 1
    ) -> bool:
        """Whether it can solve so many tasks of this size, and gain by it."""

    def solve_task(
        self, support: np.ndarray, targets: np.ndarray, queries: np.ndarray, options: SolverOptions
    ) -> np.ndarray:
        """Probabilities (Q, K), from unit features (S, D) and (Q, D)."""

    def upload(self, features: np.ndarray) -> ResidentFeatures:
        """Put unit features (M, D) on the accelerator."""

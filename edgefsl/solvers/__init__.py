"""Few-shot solvers, on arrays alone."""

from edgefsl.solvers.adaptation import adapt
from edgefsl.solvers.dispatch import solve, solve_task
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import Head, Scores, fit_head
from edgefsl.solvers.kernel import Kernel
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.ridge import LinearClassifier

__all__ = [
    "Features",
    "Head",
    "Kernel",
    "LinearClassifier",
    "Scores",
    "SolverOptions",
    "adapt",
    "fit_head",
    "solve",
    "solve_task",
]

"""Few-shot solvers, on arrays alone."""

from edgefsl.solvers.adaptation import adapt
from edgefsl.solvers.dispatch import solve, solve_task
from edgefsl.solvers.features import Features
from edgefsl.solvers.heads import PooledHead
from edgefsl.solvers.kernel import Kernel
from edgefsl.solvers.options import SolverOptions

__all__ = ["Features", "Kernel", "PooledHead", "SolverOptions", "adapt", "solve", "solve_task"]

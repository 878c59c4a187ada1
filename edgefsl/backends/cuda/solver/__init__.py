"""TIM-ADM as a fused CUDA kernel: the twin of the NumPy solver, for tasks that fit one thread block."""

from edgefsl.backends.cuda.solver.launcher import load_kernels
from edgefsl.backends.cuda.solver.tasks import solve_task, takes, upload

__all__ = ["load_kernels", "solve_task", "takes", "upload"]

"""Which solver runs, and for how long."""

import math
from dataclasses import dataclass
from importlib import import_module
from numbers import Integral, Real
from typing import Protocol, cast

import numpy as np

from edgefsl._util.choices import PRIORS, SOLVERS, check_choice
from edgefsl.errors import InputError
from edgefsl.solvers.task import Task

MAX_ITERATIONS = 1_000_000


class Method(Protocol):
    """What a solver's module defines. To add a solver, write the module and list its name in `SOLVERS`."""

    ITERATIONS: int  # by default
    TRANSDUCTIVE: bool  # whether the queries inform each other's answers, under a prior
    NEEDS_FEATURES: bool  # if not, a task's Gram matrix will do

    def solve(self, task: Task, options: "SolverOptions") -> np.ndarray:
        """Probabilities (..., K, Q), for one task or a batch, of two classes or more."""


@dataclass(frozen=True)
class SolverOptions:
    """The options that `solve` documents, checked."""

    solver: str = "tim-adm"
    prior: str = "estimated"
    iterations: int | None = None
    tolerance: float | None = None
    plain_loss: bool = False

    def __post_init__(self) -> None:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("prior", self.prior, PRIORS)
        if self.iterations is not None and not (
            isinstance(self.iterations, Integral) and 0 <= self.iterations <= MAX_ITERATIONS
        ):
            raise InputError(
                f"iterations must be a whole number from 0 to {MAX_ITERATIONS:,}, not {self.iterations!r}"
            )
        if self.tolerance is not None and not (
            isinstance(self.tolerance, Real) and 0 <= self.tolerance < math.inf
        ):
            raise InputError(f"tolerance must be a finite number, 0 or more, not {self.tolerance!r}")
        if self.plain_loss and self.solver != "cosine":
            raise InputError(f"the plain loss is an option of the cosine solver, not of {self.solver}")

    @property
    def method(self) -> Method:
        return cast(Method, import_module(f"edgefsl.solvers.{self.solver.replace('-', '_')}"))

    @property
    def steps(self) -> int:
        """The most iterations to run."""
        return self.method.ITERATIONS if self.iterations is None else int(self.iterations)

    @property
    def takes_prior(self) -> bool:
        return self.method.TRANSDUCTIVE

    @property
    def estimates_prior(self) -> bool:
        return self.takes_prior and self.prior == "estimated"

    @property
    def is_default(self) -> bool:
        """Whether this is the default solver, untuned."""
        untuned = self.steps == self.method.ITERATIONS and self.tolerance is None
        return self.solver == "tim-adm" and self.estimates_prior and untuned

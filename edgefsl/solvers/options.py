"""Which solver runs, and for how long."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from edgefsl._util.choices import PRIORS, SOLVERS, check_choice
from edgefsl.errors import InputError

DEFAULT_ITERATIONS = {"tim-adm": 10, "tim-gd": 1000, "cosine": 100, "prototype": 0}
MAX_ITERATIONS = 1_000_000


@dataclass(frozen=True)
class SolverOptions:
    solver: str = "tim-adm"
    prior: str = "estimated"  # for the TIM solvers; "uniform" is the paper
    iterations: int | None = None  # None is the solver's own default
    tolerance: float | None = None  # stop once an iteration moves no probability by this much
    plain_loss: bool = False  # the cosine solver's control: no self-compacting term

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
    def steps(self) -> int:
        """The most iterations to run."""
        return DEFAULT_ITERATIONS[self.solver] if self.iterations is None else int(self.iterations)

    @property
    def is_default(self) -> bool:
        """Whether this is the default solver, untuned."""
        untuned = self.steps == DEFAULT_ITERATIONS[self.solver] and self.tolerance is None
        return self.solver == "tim-adm" and self.estimates_prior and untuned

    @property
    def takes_prior(self) -> bool:
        return self.solver.startswith("tim")

    @property
    def estimates_prior(self) -> bool:
        return self.takes_prior and self.prior == "estimated"

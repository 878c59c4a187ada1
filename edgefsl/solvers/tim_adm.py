"""TIM-ADM (Boudiaf et al. 2020): transductive information maximisation, in closed-form steps."""

import numpy as np

from edgefsl.solvers.constants import FITTED, STANDARD_SCALE, Constants
from edgefsl.solvers.options import SolverOptions
from edgefsl.solvers.prior import estimate_prior
from edgefsl.solvers.prototype import SCALE, estimate_prototypes
from edgefsl.solvers.task import TINY, Convergence, Task, softmax

ITERATIONS, TRANSDUCTIVE, NEEDS_FEATURES = 10, True, False
SHARPENING = 1.1
SUPPORT_WEIGHT = 0.1 / 1.1


def solve(task: Task, options: SolverOptions, constants: Constants = FITTED) -> np.ndarray:
    if options.estimates_prior:
        prior = estimate_prior(task.with_gram(), constants)
        weights = tim_adm(prior.task, prior.weights, prior.counts, options, STANDARD_SCALE)
        return prior.answer(STANDARD_SCALE * prior.task.logits(weights), weights)
    task = task.cheapest()
    return softmax(SCALE * task.logits(tim_adm(task, estimate_prototypes(task), None, options, SCALE)))


def tim_adm(
    task: Task, coefficients: np.ndarray, prior: np.ndarray | None, options: SolverOptions, scale: float
) -> np.ndarray:
    """The weights (..., K, N) that the steps lead to from `coefficients`.

    `prior` (..., K, 1) holds the class proportions that the queries are pulled toward; None is the paper.
    """
    # A step's time is mostly NumPy's overhead. That is least for small products, and for operands of one
    # shape: so sums are products here, and constants are whole arrays.
    examples, product = task.examples, task.product
    importance = _by_image(task, SUPPORT_WEIGHT, examples / task.presence.sum() * task.presence)
    counted = _by_image(task, TINY, task.presence)  # a class that wins no query must not divide by zero
    halves = _by_image(task, 0.5 / scale, 0.5 / scale)
    rates = (scale * importance.T).repeat(task.classes, axis=0)
    sharpening = np.full_like(rates, SHARPENING)
    all_classes = np.ones((task.classes, task.classes), np.float32)

    weights = scale * coefficients
    convergence = Convergence(options.tolerance)
    for _ in range(options.steps):
        p = task.dots(weights)
        p -= product(p * weights, halves)
        if prior is not None:  # with the paper's unit features, an image's best logit is small already
            p -= p.max(axis=-2, keepdims=True)
        np.exp(p, p)
        p /= product(all_classes, p)
        if convergence.reached(p[..., examples:]):
            break
        q = p**sharpening
        q[..., :examples] = task.onehot  # the examples' labels stay fixed
        masses = product(q, counted)
        q /= np.sqrt(masses if prior is None else masses / prior)
        q /= product(all_classes, q)
        stepped = weights * product(p, importance)
        stepped += (q - p) * rates
        stepped /= product(q, importance)
        weights = convergence.advance(weights, stepped)
    return weights / scale


def _by_image(task: Task, for_examples: float, for_queries: np.ndarray | float) -> np.ndarray:
    """A column (N, 1) of weights for a sum over the images."""
    column = np.empty((task.size, 1), np.float32)
    column[: task.examples], column.T[:, task.examples :] = for_examples, for_queries
    return column

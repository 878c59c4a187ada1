"""Which images are neighbours, and how the queries as a whole differ from the examples."""

from typing import NamedTuple

import numpy as np

from edgefsl.solvers.duplicates import NEAR_DUPLICATE
from edgefsl.solvers.ridge import centre_shares, variance_about
from edgefsl.solvers.task import GramTask, transposed

MAX_MASS_PER_CLASS = 15.0
FLOOR = 1e-3  # keeps a task whose images are all copies of one from dividing by zero


class Graph(NamedTuple):
    task: GramTask  # standardised: centred on the examples, in units of their spread
    affinities: np.ndarray  # A (..., N, Q): how much each image's label counts for each query
    mass: np.ndarray  # m (..., 1, Q): 1 for a query, shared out among its near-duplicates
    distinct: np.ndarray  # M (..., 1, 1): how many queries there are, with near-duplicates as one
    shift: np.ndarray  # Δ (..., 1, 1): how far the queries' mean is off centre; about 0 for even classes


def build_graph(task: GramTask, sharpness: float) -> Graph:
    examples = task.examples
    shares = centre_shares(task.onehot)
    to_centre = shares[None] @ task.gram[..., :examples, :]
    centre_square = to_centre[..., :examples] @ shares[:, None]
    variance = variance_about(centre_square, shares)
    offsets = to_centre - centre_square / 2
    gram = task.gram - offsets
    gram -= transposed(offsets)
    gram /= variance

    # Near-duplicates, such as video frames, count as one, and are no evidence for each other.
    copies = likeness(task.gram, variance)
    mass = task.presence / (task.presence @ copies[..., examples:, examples:])
    distinct = np.subtract(1, copies, out=copies)

    among_queries = distinct[..., examples:, examples:]
    pairs = mass @ among_queries @ transposed(mass)
    square = mass @ (among_queries * gram[..., examples:, examples:]) @ transposed(mass) / (pairs + FLOOR)
    centre_error = shares @ shares
    shift = square / centre_error - 1

    # A large folder weighs no more than a full one, or it would drown the examples.
    count = mass.sum(axis=-1, keepdims=True)
    mass *= np.minimum(1, MAX_MASS_PER_CLASS * task.classes / count)
    example_mass = np.broadcast_to(task.classes * shares, (*task.batch, 1, examples))
    affinities = _affinities(gram, distinct, np.concatenate([example_mass, mass], axis=-1), sharpness)
    return Graph(GramTask(task.targets, gram, task.presence), affinities[..., examples:], mass, count, shift)


def likeness(cosines: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """d: 1 for two copies of an image, falling quickly to 0 with distance."""
    apart = 1 - cosines
    apart /= NEAR_DUPLICATE * variance
    np.square(apart, out=apart)
    np.minimum(apart, 30, out=apart)  # subnormal numbers are slow
    return np.exp(np.negative(apart, out=apart), out=apart)


def _affinities(gram: np.ndarray, distinct: np.ndarray, mass: np.ndarray, sharpness: float) -> np.ndarray:
    """exp(θ cos) between images, weakened at both ends for those with many neighbours."""
    inverse_lengths = 1 / np.sqrt(np.maximum(np.einsum("...nn->...n", gram), FLOOR))[..., None, :]
    affinities = gram * (sharpness * inverse_lengths)
    affinities *= transposed(inverse_lengths)
    np.exp(np.minimum(affinities, sharpness, out=affinities), out=affinities)
    affinities *= distinct
    damping = 1 / np.sqrt(mass @ affinities + FLOOR)
    affinities *= damping
    affinities *= transposed(damping * mass)
    return affinities

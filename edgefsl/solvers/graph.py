"""Which images are neighbours, and how the queries as a whole differ from the examples."""

from typing import NamedTuple

import numpy as np

from edgefsl.solvers.constants import MAX_MASS_PER_CLASS, NEAR_DUPLICATE
from edgefsl.solvers.ridge import centre_shares, variance_about
from edgefsl.solvers.task import GramTask, row_dots, transposed

FLOOR = 1e-3  # keeps a task whose images are all copies of one from dividing by zero


class Graph(NamedTuple):
    task: GramTask  # standardised: centred on the examples, in units of their spread
    within: np.ndarray  # v (..., 1, 1): the examples' variance within their classes
    affinities: np.ndarray  # A (..., N, Q): how much each image's label counts for each query
    mass: np.ndarray  # m (..., 1, Q): 1 for a query, shared out among its near-duplicates
    distinct: np.ndarray  # M (..., 1, 1): how many queries there are, with near-duplicates as one
    shift: np.ndarray  # Δ (..., 1, 1): how much more alike the queries are than they are like the examples


def build_graph(task: GramTask, sharpness: float) -> Graph:
    examples, queries = slice(task.examples), slice(task.examples, None)
    shares = centre_shares(task.onehot)
    to_centre = shares[None] @ task.gram[..., examples, :]
    centre_square = to_centre[..., examples] @ shares[:, None]
    variance = variance_about(centre_square, shares)
    gram = _with_offsets(task.gram, centre_square / 2 - to_centre)
    gram /= variance
    within = variance_within(gram[..., examples, examples], task.onehot)

    # Near-duplicates, such as video frames, count as one, and are no evidence for each other.
    copies = likeness(task.gram, variance)
    mass = task.presence / (task.presence @ copies[..., queries, queries])
    pairs = 1 - copies[..., queries, queries]
    excess = mass @ (pairs * (task.gram[..., queries, queries] - to_centre[..., queries])) @ transposed(mass)
    shift = excess / (mass @ pairs @ transposed(mass) + FLOOR) / variance

    # Cap the queries' total mass, or a large folder would outweigh the examples.
    count = mass.sum(axis=-1, keepdims=True)
    mass *= np.minimum(1, MAX_MASS_PER_CLASS * task.classes / count)
    example_mass = np.broadcast_to(task.classes * shares, (*task.batch, 1, task.examples))
    unbiased = _with_offsets(gram, _small_class_offsets(task, shares, within))
    affinities = _affinities(unbiased, copies, np.concatenate([example_mass, mass], axis=-1), sharpness)
    standardised = GramTask(task.targets, gram, task.presence)
    return Graph(standardised, within, affinities[..., queries], mass, count, shift)


def variance_within(gram: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The variance (..., 1, 1) of standardised images within the classes of `members` (..., K, N)."""
    sizes = members.sum(axis=-1, keepdims=True)
    scatter = members @ np.einsum("...nn->...n", gram)[..., None] - row_dots(members @ gram, members) / sizes
    degrees = (sizes - 1).sum(axis=-2, keepdims=True)
    return np.clip(scatter.sum(axis=-2, keepdims=True) / np.maximum(degrees, 1), 0, 1)


def likeness(cosines: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """d: 1 for two copies of an image, falling quickly to 0 with distance."""
    apart = 1 - cosines
    apart /= NEAR_DUPLICATE * variance
    np.square(apart, out=apart)
    np.minimum(apart, 30, out=apart)  # subnormal numbers are slow
    return np.exp(np.negative(apart, out=apart), out=apart)


def _with_offsets(gram: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The dot products about another origin: each gains the `offsets` (..., 1, N) of both its images."""
    moved = gram + offsets
    moved += transposed(offsets)
    return moved


def _small_class_offsets(task: GramTask, shares: np.ndarray, within: np.ndarray) -> np.ndarray:
    """o (..., 1, N), which is 0 with equal shots.

    An example of a small class drags the centre along its own noise, and so seems to face away from every
    query. These offsets undo that.
    """
    return within * np.concatenate([shares - shares @ shares, np.zeros(task.queries, np.float32)])


def _affinities(gram: np.ndarray, copies: np.ndarray, mass: np.ndarray, sharpness: float) -> np.ndarray:
    """exp(θ cos) between images, weakened at both ends for those with many neighbours. It reuses `gram`."""
    inverse_lengths = 1 / np.sqrt(np.maximum(np.einsum("...nn->...n", gram), FLOOR))[..., None, :]
    gram *= inverse_lengths
    gram *= transposed(inverse_lengths)
    exponents = np.minimum(gram, 1, out=gram)
    exponents -= copies  # else frames that are not quite copies would outweigh all real neighbours
    exponents *= sharpness
    affinities = np.exp(exponents, out=exponents)
    affinities *= 1 - copies
    damping = 1 / np.sqrt(mass @ affinities + FLOOR)
    affinities *= damping
    affinities *= transposed(damping * mass)
    return affinities

"""Which images are neighbours, and how the queries as a whole differ from the examples."""

from typing import NamedTuple

import numpy as np

from edgefsl.solvers.ridge import centre_coefficients, variance_about
from edgefsl.solvers.task import GramTask, transposed

FLOOR = 1e-3  # keeps a task whose images are all copies of one from dividing by zero


class Graph(NamedTuple):
    task: GramTask  # centred on the examples, in units of their spread
    links: np.ndarray  # (..., N, Q) how much each image's label counts for each query
    mass: np.ndarray  # (..., 1, Q) 1 for a query, shared out among its near-duplicates
    shift: np.ndarray  # (..., 1, 1) squared distance from the centre to the queries' mean
    lean: np.ndarray  # (..., 1, 1) how much nearer to the centre's direction the queries lie than examples do
    # `shift` and `lean` are unbiased: near 0 when the queries come evenly from the classes.


def build_graph(task: GramTask, link_sharpness: float, duplicate_sharpness: float) -> Graph:
    examples = task.examples
    shares = centre_coefficients(task.onehot)
    to_centre = shares[None] @ task.gram[..., :examples, :]
    centre_square = to_centre[..., :examples] @ shares[:, None]
    variance = variance_about(centre_square, shares)
    offsets = to_centre - centre_square / 2
    gram = task.gram - offsets
    gram -= transposed(offsets)
    gram /= variance

    # Copies of one image, such as video frames, count as one, and are no evidence for each other.
    copies = _likeness(task.gram, duplicate_sharpness / variance)
    mass = 1 / copies[..., examples:, examples:].sum(axis=-2, keepdims=True)
    distinct = np.subtract(1, copies, out=copies)

    among_queries = distinct[..., examples:, examples:]
    pairs = mass @ among_queries @ transposed(mass)
    shift = mass @ (among_queries * gram[..., examples:, examples:]) @ transposed(mass) / (pairs + FLOOR)
    toward_centre = to_centre[..., examples:] @ transposed(mass) / mass.sum(axis=-1, keepdims=True)
    lean = (toward_centre - centre_square) / variance
    noise = shares @ shares  # what the centre's own error adds to the one, and takes from the other

    example_mass = np.broadcast_to(task.classes * shares, (*task.batch, 1, examples))
    links = _links(gram, distinct, np.concatenate([example_mass, mass], axis=-1), link_sharpness)
    return Graph(GramTask(task.targets, gram), links[..., examples:], mass, shift - noise, lean + noise)


def _likeness(cosines: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """1 for two copies of an image, falling quickly to 0 with distance."""
    apart = 1 - cosines
    apart *= sharpness
    np.square(apart, out=apart)
    np.minimum(apart, 30, out=apart)  # subnormal numbers are slow
    return np.exp(np.negative(apart, out=apart), out=apart)


def _links(gram: np.ndarray, distinct: np.ndarray, mass: np.ndarray, sharpness: float) -> np.ndarray:
    """exp(sharpness × cosine) between images, weakened at both ends for those with many neighbours."""
    inverse_lengths = 1 / np.sqrt(np.maximum(np.einsum("...nn->...n", gram), FLOOR))[..., None, :]
    links = gram * (sharpness * inverse_lengths)
    links *= transposed(inverse_lengths)
    np.exp(np.minimum(links, sharpness, out=links), out=links)
    links *= distinct
    damping = 1 / np.sqrt(mass @ links + FLOOR)
    links *= damping
    links *= transposed(damping * mass)
    return links

"""The one figure by which training and quantisation compare features."""

import numpy as np

from edgefsl.evaluation.accuracy import evaluate
from edgefsl.evaluation.episodes import Protocol
from edgefsl.solvers import SolverOptions


def episode_accuracy(
    features: np.ndarray, targets: np.ndarray, shots: int = 1, episodes: int = 500
) -> tuple[float, float]:
    """The accuracy of class means and its 95% interval, in per cent. Equal `targets` get equal episodes.

    Episodes are 5-way with 15 queries a class where the classes allow, and else smaller and more.
    """
    sizes, usual = np.bincount(targets), Protocol()
    ways, queries = min(usual.ways, len(sizes)), min(usual.queries, int(sizes.min()) - shots)
    protocol = Protocol(ways, shots, queries, episodes=episodes * usual.queries // queries)
    (result,) = evaluate(features, targets, [protocol], [SolverOptions("prototype")])
    mean, interval = result.scores.accuracy
    return 100 * mean, 100 * interval

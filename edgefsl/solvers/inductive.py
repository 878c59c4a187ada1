"""Stays only until its callers use `ridge_classifier`."""

import numpy as np

from edgefsl.solvers.ridge import LinearClassifier, ridge_classifier
from edgefsl.solvers.task import one_hot


def support_head(support: np.ndarray, targets: np.ndarray) -> LinearClassifier:
    return ridge_classifier(support, one_hot(targets))

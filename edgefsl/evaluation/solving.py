"""Solving many episodes on one set of features, in batches."""

from functools import cached_property

import numpy as np

from edgefsl._util.blas import one_blas_thread
from edgefsl._util.parallel import map_on_threads
from edgefsl.evaluation.episodes import Episodes
from edgefsl.solvers import SolverOptions, solve_task
from edgefsl.solvers.dispatch import Route, choose_route
from edgefsl.solvers.kernel import Kernel, ResidentFeatures
from edgefsl.solvers.task import FeatureTask, GramTask, Task, transposed

MAX_POOLED = 6000  # images whose whole Gram matrix may be kept: 144 MB
NUMBERS_PER_BATCH = 2**20  # in its largest array: enough to hide Python's overhead, and still in the cache


class EpisodeSolver:
    """Solves episodes that index unit `features` (M, D). With a `kernel`, those are uploaded once."""

    def __init__(self, features: np.ndarray, kernel: Kernel | None = None) -> None:
        self._features, self._kernel = features, kernel

    def solve(self, episodes: Episodes, options: SolverOptions, total: int = 0) -> np.ndarray:
        """Probabilities (B, K, Q), as `solve_task` gives them. `total` counts the episodes of all batches."""
        indices, targets = episodes.indices, episodes.targets
        examples, queries, classes = len(targets), episodes.truth.shape[1], episodes.classes.shape[1]
        route = choose_route(examples, queries, classes, options, self._kernel, max(total, len(indices)))
        if route is Route.KERNEL:
            return transposed(self._uploaded.solve(indices, targets, options))
        fills_a_batch = indices.shape[1] ** 2 > NUMBERS_PER_BATCH
        if route is not Route.NUMPY or fills_a_batch:
            tasks = (np.split(self._features[row], [examples]) for row in indices)
            return np.stack([solve_task(known, targets, asked, options).T for known, asked in tasks])

        needs_features = options.method.NEEDS_FEATURES
        gram = None if needs_features or len(self._features) > MAX_POOLED else self._gram

        def solve_batch(batch: np.ndarray) -> np.ndarray:
            task: Task
            if needs_features:
                task = FeatureTask(targets, *np.split(self._features[batch], [examples], axis=1))
            elif gram is None:
                gathered = (self._features[row] for row in batch)
                task = GramTask(targets, np.stack([features @ features.T for features in gathered]))
            else:
                task = GramTask.drawn(gram, batch, targets)
            return options.method.solve(task, options)

        numbers_per_image = self._features.shape[1] if needs_features else indices.shape[1]
        step = max(1, NUMBERS_PER_BATCH // (indices.shape[1] * numbers_per_image))
        batches = np.split(indices, range(step, len(indices), step))
        with one_blas_thread():  # the batches take the cores instead
            return np.concatenate(list(map_on_threads(solve_batch, batches)))

    @cached_property
    def _gram(self) -> np.ndarray:
        return self._features @ self._features.T

    @cached_property
    def _uploaded(self) -> ResidentFeatures:
        assert self._kernel
        return self._kernel.upload(self._features)

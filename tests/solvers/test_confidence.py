import numpy as np
import pytest
from clusters import clusters

from edgefsl import solve
from edgefsl.solvers import Features, PooledHead
from edgefsl.solvers.confidence import fit_temperature


def poses(random, count):
    """Unit features that vary along a few directions, whatever their class."""
    rows = np.column_stack([np.full(count, 3), random.normal(size=(count, 12))]).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("alone", [True, False])
def test_classes_that_do_not_differ_get_few_sure_answers(alone):
    random, targets, ours, plain = np.random.default_rng(0), np.repeat([0, 1], [20, 10]), [], []
    for _ in range(10):
        support, queries = poses(random, 30), poses(random, 40)
        ours.append(PooledHead(Features(support), targets, 0.5, alone=alone).predict(Features(queries)))
        plain.append(solve(support, targets, queries))
    assert (
        np.mean([scores.confidence > 0.9 for scores in ours]) < 0.15 < 0.5 < np.mean(np.max(plain, 2) > 0.9)
    )
    if not alone:
        assert np.array_equal([scores.answers for scores in ours], np.argmax(plain, axis=2))


@pytest.mark.parametrize("shots", [[5, 5, 5], [1, 1], [8, 1], [4]], ids=str)
def test_classes_that_lie_apart_keep_their_confidence(shots):
    assert fit_temperature(*clusters(shots)) == 1

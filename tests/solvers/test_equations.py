"""The default solver against the equations of docs/methods.md, written plainly in float64."""

import numpy as np
from clusters import clusters
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.solvers import SolverOptions, solve_task
from edgefsl.solvers.constants import FITTED


def softmax(logits):
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def tim_logits(x, y, weights, prior):
    def logits(points):
        return -3 * np.square(points[:, None] - weights).sum(axis=2)

    importance = np.r_[[0.1 / 1.1] * len(y), [len(y) / (len(x) - len(y))] * (len(x) - len(y))]
    for _ in range(10):
        p = softmax(logits(x))
        q = p[len(y) :] ** 1.1
        q *= np.sqrt(prior / q.sum(axis=0))
        wanted = np.vstack([y, q / q.sum(axis=1, keepdims=True)])
        pulls = wanted[..., None] * x[:, None] + p[..., None] * (weights - x[:, None])
        weights = np.tensordot(importance, pulls, 1) / (importance @ wanted)[:, None]
    return logits(x[len(y) :])


def documented(support, targets, queries, c=FITTED):
    z, y = np.vstack([support, queries]).astype(float), np.eye(targets.max() + 1)[targets]
    (examples, classes), shots = y.shape, y.sum(axis=0)
    s, q, scarcity = slice(examples), slice(examples, None), np.mean(1 / shots)

    # 1. Standardise
    a = 1 / (classes * shots[targets])
    variance = (1 - np.square(a @ z[s]).sum()) / (1 - a @ a)
    x = (z - a @ z[s]) / np.sqrt(variance)

    # 2. Regress
    within = min(np.square(x[s] - y @ (y.T @ x[s] / shots[:, None])).sum() / max(examples - classes, 1), 0.9)
    ridge = (
        x[q] @ x[s].T @ np.linalg.solve(x[s] @ x[s].T + c.ridge_penalty * np.eye(examples), y - 1 / classes)
    )
    ridge += c.small_class_boost * (1 + 2 / classes) * (1 + within) / np.sqrt(shots)

    # 3. Link
    copies = np.exp(-np.square((1 - z @ z.T) / (0.1 * variance)))
    m = 1 / copies[q, q].sum(axis=1)
    count, pairs = m.sum(), np.outer(m, m) * (1 - copies[q, q])
    shift = (pairs * (x[q] @ x[q].T)).sum() / pairs.sum() / (a @ a) - 1
    m = np.r_[classes * a, m * min(1, 15 * classes / count)]
    directions = x / np.linalg.norm(x, axis=1, keepdims=True)
    edges = (1 - copies) * np.exp(c.affinity_sharpness * directions @ directions.T)
    affinities = m * edges / np.sqrt(np.outer(edges @ m, edges @ m))

    # 4. Propagate
    labels = np.full_like(ridge, 1 / classes)
    for step in range(9):
        counts = m[q] @ labels
        shares = (counts + 1) / (counts + 1).sum()
        skew = np.sqrt(shares @ np.log(classes * shares) / np.log(classes) + 1e-4)
        evenness = 1 / (1 + np.exp(c.shift_gate * shift + c.skew_gate * skew))
        votes, crowds = affinities[q, q] @ labels, np.log(1 + np.maximum(counts - labels, 0))
        logits = c.example_pull * affinities[q, s] @ y + c.ridge_pull * (1 - scarcity) * ridge
        logits += c.query_pull * scarcity * votes
        logits += (c.crowding - c.balancing * (1 - 1 / classes) * evenness) * crowds
        if step < 8:
            labels = 0.2 * labels + 0.8 * softmax(logits)

    # 5. Refine
    members = np.vstack([y, m[q, None] * labels])
    tim = tim_logits(x, y, members.T @ x / members.sum(axis=0)[:, None], 1 + labels.sum(axis=0))

    # 6. Answer
    together = c.tim_weight * tim + c.propagation_weight * logits + c.vote_weight * (1 - scarcity) * votes
    together -= c.rare_class_boost / np.sqrt(classes) * crowds
    trust = (count - 1) ** 2 / ((count - 1) ** 2 + c.half_trust**2)
    trust /= 1 + (2 * (1 / m[q].sum() - 1 / count) * counts.max()) ** 4
    return softmax(trust * together + (1 - trust) * c.ridge_scale * ridge)


@given(
    shots=st.lists(st.integers(1, 6), min_size=2, max_size=5),
    counts=st.lists(st.sampled_from([2, 12, 50]), min_size=2, max_size=2),
    seed=st.integers(0, 99),
)
def test_the_code_is_the_equations(shots, counts, seed):
    *task, _ = clusters(shots, counts, seed=seed)
    np.testing.assert_allclose(solve_task(*task, SolverOptions()), documented(*task), atol=2e-3)

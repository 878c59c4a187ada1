"""The default solver against the equations of docs/reference/methods.md, written plainly in float64."""

import numpy as np
from clusters import clusters
from hypothesis import given
from hypothesis import strategies as st

from edgefsl.solvers import SolverOptions, solve_task
from edgefsl.solvers.constants import FITTED


def softmax(logits):
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def tim(x, y, weights, prior):
    """The queries' logits, and the weights as coefficients of the images."""

    def logits(points):
        return -3 * np.square(points[:, None] - weights @ x).sum(axis=2)

    importance = np.r_[[0.1 / 1.1] * len(y), [len(y) / (len(x) - len(y))] * (len(x) - len(y))]
    for _ in range(10):
        p = softmax(logits(x))
        q = p[len(y) :] ** 1.1
        q *= np.sqrt(prior / q.sum(axis=0))
        wanted = np.vstack([y, q / q.sum(axis=1, keepdims=True)])
        images = np.eye(len(x))[:, None]
        pulls = wanted[..., None] * images + p[..., None] * (weights - images)
        weights = np.tensordot(importance, pulls, 1) / (importance @ wanted)[:, None]
    return logits(x[len(y) :]), weights


def variance_within(x, members):
    means = members.T @ x / members.sum(axis=0)[:, None]
    scatter = (members * np.square(x[:, None] - means).sum(axis=2)).sum()
    return min(scatter / max(members.sum() - len(means), 1), 1)


def documented(support, targets, queries, c=FITTED):
    z, y = np.vstack([support, queries]).astype(float), np.eye(targets.max() + 1)[targets]
    (examples, classes), shots = y.shape, y.sum(axis=0)
    s, q, n = slice(examples), slice(examples, None), 1 / np.mean(1 / shots)

    # 1. Standardise
    a = 1 / (classes * shots[targets])
    variance = (1 - np.square(a @ z[s]).sum()) / (1 - a @ a)
    x = (z - a @ z[s]) / np.sqrt(variance)

    # 2. Regress
    within = variance_within(x[s], y)
    ridge = (
        x[q] @ x[s].T @ np.linalg.solve(x[s] @ x[s].T + c.ridge_penalty * np.eye(examples), y - 1 / classes)
    )
    ridge += c.small_class_boost * classes / (classes - 1) * (1 + within) / np.sqrt(1 + shots)

    # 3. Link
    copies = np.exp(-np.square((1 - z @ z.T) / (0.1 * variance)))
    m = 1 / copies[q, q].sum(axis=1)
    count, pairs = m.sum(), np.outer(m, m) * (1 - copies[q, q])
    shift = (pairs * (z[q] @ (z[q] - a @ z[s]).T)).sum() / pairs.sum() / variance
    m = np.r_[classes * a, m * min(1, 15 * classes / count)]
    offsets = np.r_[within * (a - a @ a), np.zeros(len(queries))]
    dots = x @ x.T + offsets + offsets[:, None]
    cosines = np.minimum(dots / np.sqrt(np.outer(dots.diagonal(), dots.diagonal())), 1)
    edges = (1 - copies) * np.exp(c.affinity_sharpness * (cosines - copies))
    affinities = m * edges / np.sqrt(np.outer(edges @ m, edges @ m))

    # 4. Propagate
    labels = np.full_like(ridge, 1 / classes)
    for step in range(9):
        counts = m[q] @ labels
        shares = (counts + 1) / (counts + 1).sum()
        skew = np.sqrt(shares @ np.log(classes * shares) / np.log(classes) + 1e-4)
        evenness = 1 / (1 + np.exp(c.gate_sharpness * (shift + (1 - 1 / n) * skew)))
        votes = c.neighbour_pull * affinities[q, q] @ labels
        crowds = np.log(1 + np.maximum(counts - labels, 0))
        logits = n * (c.neighbour_pull * affinities[q, s] @ y + c.ridge_pull * ridge) + votes / np.sqrt(n)
        if step < 8:
            labels = softmax(logits + (1 - c.balancing * np.sqrt(n) * evenness) * crowds)

    # 5. Refine
    members = np.vstack([y, m[q, None] * labels])
    logits, weights = tim(x, y, (members / members.sum(axis=0)).T, 1 + labels.sum(axis=0))
    logits += 3 * variance_within(x, members) * np.minimum(np.square(weights).sum(axis=1), 1)

    # 6. Answer
    evidence = c.tim_weight * (logits + votes) - c.rare_class_boost / np.sqrt(classes) * crowds
    trust = (count - 1) / (count - 1 + c.half_trust) * (1 - (1 / m[q].sum() - 1 / count) * counts.max())
    return softmax(c.logit_scale * (ridge + trust * evidence) / (1 + c.softening * trust))


@given(
    shots=st.lists(st.integers(1, 6), min_size=2, max_size=5),
    counts=st.lists(st.sampled_from([2, 12, 50]), min_size=2, max_size=2),
    seed=st.integers(0, 99),
)
def test_the_code_is_the_equations(shots, counts, seed):
    *task, _ = clusters(shots, counts, seed=seed)
    np.testing.assert_allclose(solve_task(*task, SolverOptions()), documented(*task), atol=2e-3)

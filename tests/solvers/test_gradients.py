"""The hand-written gradients and optimisers against PyTorch's, on the plain formulas."""

from itertools import islice

import numpy as np
import pytest
from clusters import clusters

from edgefsl.solvers import SolverOptions, cosine, tim_gd
from edgefsl.solvers.sampling import shuffles
from edgefsl.solvers.task import FeatureTask, one_hot, softmax

torch = pytest.importorskip("torch")
functional = torch.nn.functional


def tensor(array, **options):
    return torch.tensor(array, dtype=torch.float64, **options)


def tim_loss(weights, support, labels, queries, prior):
    def logits(points):
        return -7.5 * (tensor(points)[:, None] - weights).square().sum(2)

    p = logits(queries).softmax(1)
    marginal = (p.mean(0) * p.mean(0).log()).sum()
    if prior is not None:
        marginal = marginal - p.mean(0) @ tensor(prior / prior.sum())[:, 0].log()
    fit = functional.cross_entropy(logits(support), torch.tensor(labels))
    return 0.1 * fit + marginal - 0.1 * (p * p.log()).sum(1).mean()


def compacting_loss(weights, samples, labels, compaction):
    units, logits = functional.normalize(weights), []
    for sample, label in zip(tensor(samples), labels, strict=True):
        cosines = units @ sample
        gaps = (cosines - cosines[label]).abs().detach()
        logits.append(30 * functional.normalize(units + compaction * gaps[:, None] * units[label]) @ sample)
    return functional.cross_entropy(torch.stack(logits), torch.tensor(labels))


@pytest.mark.parametrize("prior", [None, np.array([[5.0], [1.0], [2.0]], np.float32)])
def test_tim_gd_follows_adam_on_its_loss(prior):
    support, labels, queries, _ = clusters([1, 2, 4], [9, 2, 4])
    task = FeatureTask(labels, support, queries)
    start = task.weights(task.class_means())
    weights = tensor(start, requires_grad=True)
    (expected,) = torch.autograd.grad(tim_loss(weights, support, labels, queries, prior), weights)
    found = tim_gd.gradient(task, start, softmax(tim_gd.logits(task, start)), prior)
    np.testing.assert_allclose(found, expected, atol=1e-5)

    adam = torch.optim.Adam([weights], 1e-4)
    for _ in range(50):
        adam.zero_grad()
        tim_loss(weights, support, labels, queries, prior).backward()
        adam.step()
    found = tim_gd.tim_gd(task, task.class_means(), prior, SolverOptions("tim-gd", iterations=50))
    expected = tim_gd.logits(task, weights.detach().numpy())[:, task.examples :]
    np.testing.assert_allclose(found, expected, atol=2e-4)


@pytest.mark.parametrize("compaction", [0.0, 3.0])
def test_the_cosine_gradient(compaction):
    samples, labels = clusters([2, 1, 3])
    start = np.random.default_rng(1).normal(size=(3, samples.shape[1]))
    weights = tensor(start, requires_grad=True)
    compacting_loss(weights, samples, labels, compaction).backward()
    np.testing.assert_allclose(
        cosine.gradient(start, samples, one_hot(labels), compaction), weights.grad, atol=1e-6
    )


@pytest.mark.parametrize("plain_loss", [False, True])
def test_the_cosine_head_follows_sgd(plain_loss):
    support, labels = clusters([4, 2, 3], noise=4)
    weights = functional.normalize(tensor(one_hot(labels) @ support)).requires_grad_()
    sgd = torch.optim.SGD([weights], 0.01, momentum=0.9, weight_decay=1e-3)
    for order in islice(shuffles(support), 5):
        for batch in np.split(order, [4, 8]):
            sgd.zero_grad()
            compacting_loss(weights, support[batch], labels[batch], 0 if plain_loss else 3).backward()
            sgd.step()
    found = cosine.cosine_weights(
        support, labels, SolverOptions("cosine", iterations=5, plain_loss=plain_loss)
    )
    np.testing.assert_allclose(found / 30, functional.normalize(weights).detach(), atol=1e-4)

"""The paper's solver as plain PyTorch formulas, for one task or a batch, on the inputs' device."""

import torch
from torch import Tensor
from torch.nn.functional import normalize


def estimate_prototypes(support: Tensor, onehot: Tensor, queries: Tensor) -> Tensor:
    means = onehot.T @ support / onehot.sum(0)[:, None]
    shift = support.mean(-2, keepdim=True) - queries.mean(-2, keepdim=True)
    points = torch.cat([support, queries + shift], -2)
    cosines = normalize(points, dim=-1) @ normalize(means, dim=-1).mT
    joined = cosines == cosines.amax(-1, keepdim=True)
    counts = joined.sum(-2)[..., None]
    sums = ((15 * cosines).softmax(-1) * joined).mT @ points
    return torch.where(counts > 0, sums / counts.clamp(min=1), means)


def probabilities(features: Tensor, weights: Tensor) -> Tensor:
    return (15 * (features @ weights.mT - 0.5 * weights.square().sum(-1)[..., None, :])).softmax(-1)


def tim_adm(support: Tensor, onehot: Tensor, queries: Tensor, iterations: int) -> Tensor:
    """Probabilities (..., Q, K) from unit features (..., S, D) and (..., Q, D), and labels (S, K)."""
    a, b = 0.1 / 1.1, support.shape[-2] / queries.shape[-2]
    weights = estimate_prototypes(support, onehot, queries)
    for _ in range(iterations):
        on_support, on_queries = probabilities(support, weights), probabilities(queries, weights)
        q = on_queries**1.1
        q = q / q.sum(-2, keepdim=True).sqrt()
        q = q / q.sum(-1, keepdim=True)
        from_support = (onehot - on_support).mT @ support + on_support.sum(-2)[..., None] * weights
        from_queries = (q - on_queries).mT @ queries + on_queries.sum(-2)[..., None] * weights
        weights = (a * from_support + b * from_queries) / (a * onehot.sum(0) + b * q.sum(-2))[..., None]
    return probabilities(queries, weights)

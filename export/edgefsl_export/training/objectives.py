"""The losses, each with the head that it trains. All map features (B, D) and targets (B,) to a mean loss."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

TEMPERATURE = 0.1
BASE_TEMPERATURE = 0.07
PROJECTION_WIDTH = 128
LABEL_SMOOTHING = 0.1
COSINE_SCALE = 30.0
COMPACTION = 3.0


class Contrastive(nn.Module):
    """Khosla et al.'s supervised contrastive loss. Every sample needs another of its class in the batch."""

    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.projection = nn.Sequential(
            nn.Linear(dimension, dimension), nn.ReLU(inplace=True), nn.Linear(dimension, PROJECTION_WIDTH)
        )

    def forward(self, features: Tensor, targets: Tensor) -> Tensor:
        points = normalize(self.projection(features))
        itself = torch.eye(len(points), dtype=torch.bool, device=points.device)
        log_shares = (points @ points.T / TEMPERATURE).masked_fill(itself, -torch.inf).log_softmax(dim=1)
        positives = (targets[:, None] == targets) & ~itself
        mean_of_positives = log_shares.where(positives, 0).sum(dim=1) / positives.sum(dim=1)
        return -TEMPERATURE / BASE_TEMPERATURE * mean_of_positives.mean()


class LinearSoftmax(nn.Linear):
    def forward(self, features: Tensor, targets: Tensor) -> Tensor:  # type: ignore[override]
        return cross_entropy(super().forward(features), targets, label_smoothing=LABEL_SMOOTHING)


class CosineSoftmax(nn.Linear):
    """Cross-entropy on scaled cosines. With `compaction` above 0, Wang et al.'s self-compacting loss."""

    def __init__(self, dimension: int, classes: int, compaction: float) -> None:
        super().__init__(dimension, classes, bias=False)
        self.compaction = compaction

    def forward(self, features: Tensor, targets: Tensor) -> Tensor:  # type: ignore[override]
        weights = normalize(self.weight)
        cosines = normalize(features) @ weights.T
        own = cosines.gather(1, targets[:, None])
        pull = self.compaction * (cosines - own).abs().detach()
        # The loss moves each class weight w toward the sample's own, to normalize(w + pull × w_own).
        # Expanding that product avoids an array of shape (B, K, D).
        squared_lengths = 1 + pull * (pull + 2 * weights[targets] @ weights.T)
        return cross_entropy(
            COSINE_SCALE * (cosines + pull * own) * squared_lengths.clamp_min(1e-8).rsqrt(), targets
        )


def create_objective(loss: str, dimension: int, classes: int) -> nn.Module:
    if loss == "contrastive":
        return Contrastive(dimension)
    if loss == "linear":
        return LinearSoftmax(dimension, classes)
    return CosineSoftmax(dimension, classes, COMPACTION if loss == "self-compacting" else 0.0)


def start_from_means(head: nn.Module, features: np.ndarray, targets: np.ndarray) -> None:
    """Point each class's weight at its features (N, D). A random head's gradients would harm good weights."""
    weight = head.get_parameter("weight").data.zero_()
    weight.index_add_(
        0, torch.from_numpy(targets).to(weight.device), torch.from_numpy(features).to(weight.device)
    )
    weight.copy_(normalize(weight))

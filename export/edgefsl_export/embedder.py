"""A backbone with the steps that a bundle puts around it."""

import numpy as np
import torch
from torch import Tensor, nn

from edgefsl_export.backbones import Backbone

BATCH_PIXELS = 8 * 224**2


class Embedder(nn.Module):
    """What a bundle computes: uint8 pixels (N, size, size, 3) to unit-length features (N, D)."""

    mean: Tensor
    scale: Tensor

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.network = backbone.network
        self.register_buffer("mean", 255 * torch.tensor(backbone.preprocessing.mean).view(1, 3, 1, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor(backbone.preprocessing.std).view(1, 3, 1, 1)))

    def raw_features(self, pixels: Tensor) -> Tensor:
        # TensorRT takes uint8 only straight into a cast.
        return self.network((pixels.float().permute(0, 3, 1, 2) - self.mean) * self.scale)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.raw_features(pixels).float()
        return features / features.norm(dim=1, keepdim=True).clamp_min(1e-12)

    @torch.no_grad()
    def embed(self, pixels: np.ndarray) -> np.ndarray:
        """Run in evaluation mode on any number of images, wherever the network is."""
        batches = torch.from_numpy(pixels).split(max(1, BATCH_PIXELS // pixels.shape[1] ** 2))
        self.eval()
        return torch.cat([self(batch.to(self.mean.device)) for batch in batches]).cpu().numpy()

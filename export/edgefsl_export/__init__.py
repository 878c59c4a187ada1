"""The server side of edgefsl: backbones, export to bundles, quantisation and training."""

import torch

from edgefsl._util.parallel import core_count
from edgefsl_export.exporting import export_bundle

__all__ = ["export_bundle"]

torch.set_num_threads(min(torch.get_num_threads(), core_count()))  # PyTorch ignores a container's CPU quota

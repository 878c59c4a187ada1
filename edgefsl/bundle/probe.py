"""Checking a graph's outputs against PyTorch's, which a bundle carries as its probe."""

from collections.abc import Mapping

import numpy as np

from edgefsl.errors import BackendError

# The minimum cosine to PyTorch's features that each precision must reach on every probe image.
PROBE_COSINE = {"fp32": 0.9995, "fp16": 0.995, "int8": 0.85}


def check_features(features: np.ndarray, reference: np.ndarray, precision: str, runner: str) -> None:
    """Raise unless every row of `features` (N, D) matches PyTorch's `reference` well enough."""
    if features.shape != reference.shape:
        raise BackendError(f"{runner} gave features of shape {features.shape}, not {reference.shape}")
    # For unit vectors this is the cosine; unlike a dot product, it also catches a wrong length.
    cosine = 1 - np.square(features - reference).sum(axis=1).max() / 2
    if not cosine >= PROBE_COSINE[precision]:
        raise BackendError(
            f"{runner} gives wrong {precision} features: cosine {cosine:.4f} to PyTorch's, "
            f"where {PROBE_COSINE[precision]} is needed"
        )


def check_patch_outputs(
    outputs: Mapping[str, np.ndarray], reference: Mapping[str, np.ndarray], precision: str, runner: str
) -> None:
    """Raise unless each output of the patch graph matches PyTorch's `reference`, in direction and length."""
    for name, expected in reference.items():
        length = np.linalg.norm(expected)
        found, wanted = (array.reshape(1, -1) / length for array in (outputs[name], expected))
        check_features(found, wanted, "fp32" if precision == "fp32" else "fp16", f"{runner}, for {name},")

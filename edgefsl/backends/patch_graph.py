"""A bundle's patch graph on an open back end. Inspection and finding both run it."""

from collections.abc import Mapping

import numpy as np

from edgefsl.backends.protocol import Backend
from edgefsl.bundle import INPUT_NAME, PATCHES, Bundle, check_patch_outputs
from edgefsl.errors import BackendError, BundleError


class PatchEncoder:
    """The patch graph, checked against the bundle's probe. It works from any thread."""

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        if bundle.patch_layout is None:
            raise BundleError(f"{bundle.path} has no patch graph")
        self.layout = bundle.patch_layout
        self._network, self._runner = backend.load(PATCHES), backend.description
        inputs, expected = bundle.patch_probe()
        check_patch_outputs(
            self._network.run(inputs, list(expected)), expected, backend.precision, self._runner
        )

    def activate(self, size: tuple[int, int], inputs: Mapping[str, np.ndarray]) -> None:
        """Build and check whatever `run` needs for images of this (width, height) and inputs of these shapes."""

    def run(
        self, pixels: np.ndarray, inputs: Mapping[str, np.ndarray], *outputs: str
    ) -> dict[str, np.ndarray]:
        """The named outputs for one image, (H, W, 3) uint8, and a bank's `inputs`."""
        found = self._network.run({INPUT_NAME: np.ascontiguousarray(pixels[None]), **inputs}, outputs)
        if not all(np.isfinite(array).all() for array in found.values()):
            raise BackendError(
                f"{self._runner} gave patch features that are NaN or infinite: "
                "try --precision fp32, or export the bundle again"
            )
        return found

"""A bundle's patch graph on an open back end. Inspection and finding both run it."""

from collections.abc import Mapping
from threading import Lock

import numpy as np

from edgefsl.backends.patch_probe import Shapes, probe_of_shapes
from edgefsl.backends.protocol import Backend, Network
from edgefsl.bundle import INPUT_NAME, PATCHES, Bundle, check_patch_outputs
from edgefsl.errors import BackendError, BundleError

MAX_NETWORKS = 16  # sets of shapes; each holds its buffers on a GPU
ADVICE = "try --precision fp32, or export the bundle again"


class PatchEncoder:
    """The patch graph. Whatever gives its answers has passed a probe. It works from any thread."""

    def __init__(self, bundle: Bundle, backend: Backend) -> None:
        if bundle.patch_layout is None:
            raise BundleError(f"{bundle.path} has no patch graph")
        self.layout = bundle.patch_layout
        self._bundle, self._backend = bundle, backend
        self._networks: dict[Shapes | None, Network] = {}  # the one that was used longest ago is first
        self._listing, self._preparing = Lock(), Lock()

    def activate(self, size: tuple[int, int], inputs: Mapping[str, np.ndarray]) -> None:
        """Build and check what `run` needs for images of this (width, height) and inputs of these shapes.

        That can take minutes. Other threads go on with the shapes that are active.
        """
        self._network(size, inputs)

    def run(
        self, pixels: np.ndarray, inputs: Mapping[str, np.ndarray], *outputs: str
    ) -> dict[str, np.ndarray]:
        """The named outputs for one image, (H, W, 3) uint8, and a bank's `inputs`."""
        network = self._network((pixels.shape[1], pixels.shape[0]), inputs)
        found = network.run({INPUT_NAME: np.ascontiguousarray(pixels[None]), **inputs}, outputs)
        if not all(np.isfinite(array).all() for array in found.values()):
            raise BackendError(
                f"{self._backend.description} gave patch features that are NaN or infinite: {ADVICE}"
            )
        return found

    def _network(self, size: tuple[int, int], inputs: Mapping[str, np.ndarray]) -> Network:
        # A GPU picks other kernels for each set of shapes. On the CPU, one session serves them all.
        shapes = {INPUT_NAME: (1, size[1], size[0], 3)} | {name: one.shape for name, one in inputs.items()}
        key = tuple(sorted(shapes.items())) if self._backend.on_gpu else None
        if network := self._active(key):
            return network
        with self._preparing:
            if network := self._active(key):  # another thread has just prepared it
                return network
            network = self._prepare(key)
            with self._listing:
                self._networks = dict([*self._networks.items(), (key, network)][-MAX_NETWORKS:])
            return network

    def _active(self, key: Shapes | None) -> Network | None:
        with self._listing:
            if network := self._networks.pop(key, None):
                self._networks[key] = network
            return network

    def _prepare(self, shapes: Shapes | None) -> Network:
        backend = self._backend
        inputs, expected = probe_of_shapes(self._bundle, shapes) if shapes else self._bundle.patch_probe()
        network = backend.prepare(PATCHES, inputs)
        found = network.run(inputs, list(expected))
        try:
            check_patch_outputs(found, expected, backend.precision, backend.description)
        except BackendError as error:
            raise BackendError(f"{error}: {ADVICE}") from None
        return network

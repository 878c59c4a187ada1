"""The check that every back end passes before it is used."""

from collections.abc import Callable

import numpy as np

from edgefsl.bundle import Bundle, check_features
from edgefsl.errors import BackendError


class ProbeError(BackendError):
    """A back end runs, but its features are not PyTorch's."""


def check_probe(
    embed: Callable[[np.ndarray], np.ndarray], bundle: Bundle, rows: int, precision: str, runner: str
) -> None:
    """Fill a batch of `rows` with the bundle's probe images in turn, and check every row."""
    images = np.arange(rows) % len(bundle.probe_pixels)
    features = embed(bundle.probe_pixels[images])
    try:
        check_features(features, bundle.probe_features[images], precision, runner)
    except BackendError as error:
        raise ProbeError(str(error)) from None

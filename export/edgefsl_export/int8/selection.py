"""Leaving unquantised the few layers that cause most of the error."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from edgefsl._util.progress import progress_bar
from edgefsl_export.graphs import features_of
from edgefsl_export.int8.layers import Layer, Range, with_int8

MAX_LEFT = 0.5  # the share of the layers beyond which the graph is not worth calling INT8


def choose_layers(
    model: onnx.ModelProto,
    layers: Sequence[Layer],
    ranges: Mapping[str, Range],
    pixels: np.ndarray,
    share: float,
) -> list[Layer]:
    """The layers that together move features by at most `share` of the distance between images."""
    reference = features_of(model, pixels)
    budget = share * reference.var(axis=0).sum()  # for unit vectors, the mean 1 - cosine of pairs

    def error(chosen: Sequence[Layer]) -> float:
        return float(
            np.square(features_of(with_int8(model, chosen, ranges), pixels) - reference).sum(1).mean() / 2
        )

    if error(layers) <= budget:
        return list(layers)
    alone = np.array(
        [error([layer]) for layer in progress_bar(layers, description="Trying each layer in INT8")]
    )
    # The layers' rounding errors are nearly independent, so they add up.
    order = alone.argsort()
    count = max(np.count_nonzero(alone[order].cumsum() <= budget), int(np.ceil(len(layers) * (1 - MAX_LEFT))))
    return [layers[index] for index in sorted(order[:count])]

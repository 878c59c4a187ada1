"""Fitting activations into 8 bits: evening out their channels, then choosing where to clip."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from edgefsl_export.graphs import constants_of, rebuilt, tensors_of, with_inputs
from edgefsl_export.int8.layers import Layer, Range, readers_of

LEVELS = 127
MAX_GAIN = 64  # a channel that calibration hardly excites must keep room for other images
CLIPS = np.geomspace(0.1, 1, 24)  # the candidates, as shares of the largest value seen
BINS = 2048


def channel_peaks(model: onnx.ModelProto, names: Sequence[str], pixels: np.ndarray) -> dict[str, np.ndarray]:
    """The largest magnitude (C,) in each channel of each tensor (N, C, H, W)."""
    batches = [[np.abs(a).max(axis=(0, 2, 3)) for a in arrays] for arrays in tensors_of(model, names, pixels)]
    return {name: np.max(peaks, axis=0) for name, *peaks in zip(names, *batches, strict=True)}


def equalised(model: onnx.ModelProto, layers: Sequence[Layer], pixels: np.ndarray) -> onnx.ModelProto:
    """The same function, with the channels that enter each depthwise convolution raised to one range.

    They differ a hundredfold in MobileNets, so one scale for all would round the weak ones to zero. The
    convolution's weights undo the gain for free, as each channel of them has a scale of its own.
    """
    constants, readers = constants_of(model), readers_of(model)
    writers = {name: node for node in model.graph.node for name in node.output}
    depthwise = {
        layer.convolution.name: layer.convolution.input[0]
        for layer in layers
        if constants[layer.convolution.input[1]].shape[1] == 1
    }
    if not depthwise:
        return model
    peaks = channel_peaks(model, list(dict.fromkeys(depthwise.values())), pixels)

    def multiply(name: str, factors: np.ndarray) -> None:
        constants[name] = (constants[name].T * factors.repeat(len(constants[name]) // len(factors))).T

    def absorbing_convolution(name: str) -> onnx.NodeProto | None:
        """The convolution that can apply a gain to tensor `name`, with no other reader the wiser."""
        writer = writers[name]
        if len(readers[name]) > 1:
            return None
        if writer.op_type == "Relu":
            return absorbing_convolution(writer.input[0])
        own_weights = all(w in constants and len(readers[w]) == 1 for w in writer.input[1:])
        return writer if writer.op_type == "Conv" and own_weights else None

    nodes = []
    for node in model.graph.node:
        if (name := depthwise.get(node.name)) and (top := peaks[name].max()) > 0:
            gains = top / np.maximum(peaks[name], top / MAX_GAIN)
            multiply(node.input[1], 1 / gains)
            if convolution := absorbing_convolution(name):
                for weight in convolution.input[1:]:
                    multiply(weight, gains)
            else:
                gain, raised = f"{node.name}/gain", f"{node.name}/raised"
                constants[gain] = gains.reshape(1, -1, 1, 1)
                nodes.append(helper.make_node("Mul", [name, gain], [raised], raised))
                node = with_inputs(node, [raised, *node.input[1:]])
        nodes.append(node)
    return rebuilt(model, nodes, constants)


def fit_ranges(model: onnx.ModelProto, layers: Sequence[Layer], pixels: np.ndarray) -> dict[str, Range]:
    """For each tensor that `layers` need, the scale with the least squared error on `pixels`."""
    names = list(dict.fromkeys(name for layer in layers for _, name in layer.edges))
    peaks = channel_peaks(model, names, pixels)
    tops = {name: float(peaks[name].max()) or 1.0 for name in names}
    counts = {name: np.zeros(BINS + 1) for name in names}
    means = {name: np.zeros_like(peaks[name]) for name in names}
    for arrays in tensors_of(model, names, pixels):
        for name, array in zip(names, arrays, strict=True):
            bins = (np.abs(array) * (BINS / tops[name]) + 0.5).astype(np.intp)
            counts[name] += np.bincount(bins.ravel(), minlength=BINS + 1)
            means[name] += array.mean(axis=(2, 3)).sum(axis=0) / len(pixels)
    values, steps = np.linspace(0, 1, BINS + 1)[:, None], CLIPS / LEVELS
    errors = np.square(np.rint(values / steps).clip(max=LEVELS) * steps - values)
    return {name: Range(tops[name] * steps[(counts[name] @ errors).argmin()], means[name]) for name in names}

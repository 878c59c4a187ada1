"""Writes the doctor's small network. Run this file again when the bundle format changes."""

import hashlib

import numpy as np
from onnx import checker, numpy_helper, parser

from edgefsl.bundle import Manifest, Preprocessing, write_bundle
from edgefsl.jetson.doctor.report import SMALL_NETWORK

SIZE, PATCH, DIMENSION = 16, 4, 16

# A convolution, so that cuDNN must load too, between the same ends as an exported graph has.
GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
small (uint8[batch, {size}, {size}, 3] pixels) => (float[batch, {dimension}] features) {{
    floats = Cast <to = 1> (pixels)
    planes = Transpose <perm = [0, 3, 1, 2]> (floats)
    narrowed = Cast <to = {onnx_type}> (planes)
    patches = Conv <strides = [{patch}, {patch}]> (narrowed, weights)
    active = Relu (patches)
    pooled = ReduceMean <axes = [2, 3], keepdims = 0> (active)
    widened = Cast <to = 1> (pooled)
    length = ReduceL2 <axes = [1]> (widened)
    features = Div (widened, length)
}}
"""


def graph(weights):
    tensor = numpy_helper.from_array(weights, "weights")
    model = parser.parse_model(
        GRAPH.format(size=SIZE, patch=PATCH, dimension=DIMENSION, onnx_type=tensor.data_type)
    )
    model.graph.initializer.append(tensor)
    checker.check_model(model, full_check=True)
    return model.SerializeToString()


def main():
    random = np.random.default_rng(0)
    weights = random.normal(scale=1 / 255, size=(DIMENSION, 3, PATCH, PATCH)).astype(np.float32)
    # Noise in a different colour each, so that rows which are mixed up cannot pass.
    colours = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]], np.uint8)
    pixels = random.integers(128, 256, (len(colours), SIZE, SIZE, 3), np.uint8) * colours[:, None, None]

    patches = pixels.reshape(-1, SIZE // PATCH, PATCH, SIZE // PATCH, PATCH, 3)
    features = np.einsum("nyixjc,dcij->nyxd", patches, weights).clip(min=0).mean(axis=(1, 2))
    features /= np.linalg.norm(features, axis=1, keepdims=True)

    preprocessing = Preprocessing(SIZE, None, "bilinear", mean=(0, 0, 0), std=(1, 1, 1))
    manifest = Manifest(
        "doctor", hashlib.sha256(weights).hexdigest(), False, DIMENSION, preprocessing, 0.5, "MIT", {}
    )
    graphs = {"fp32": graph(weights), "fp16": graph(weights.astype(np.float16))}
    write_bundle(SMALL_NETWORK, manifest, graphs, pixels, features)


if __name__ == "__main__":
    main()

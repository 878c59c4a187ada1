"""TensorRT: `library` loads it, `builder` makes an engine from ONNX, and `runtime` caches and binds it."""

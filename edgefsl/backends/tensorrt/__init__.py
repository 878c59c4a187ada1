"""TensorRT: loading it, building engines from ONNX, caching them, and recording their runs."""

"""INT8 graphs: which layers, on what ranges, and whether the result is good enough."""

from edgefsl_export.int8.gate import INT8_OPSET, quantise

__all__ = ["INT8_OPSET", "quantise"]

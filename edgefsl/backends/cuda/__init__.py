"""What the TensorRT back end and the solver kernel share: one context, its memory, graphs and a cache."""

"""The GPU: one context, its memory and CUDA graphs, the back end built on them, and the solver kernel."""

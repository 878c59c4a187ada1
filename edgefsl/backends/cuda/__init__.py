"""The GPU: one context, its memory, the back end built on them, and the solver kernel."""

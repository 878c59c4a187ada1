"""Plumbing that is not particular to few-shot classification."""

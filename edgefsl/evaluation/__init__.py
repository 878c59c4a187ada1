"""Measuring accuracy. The command line reads this file, so it imports nothing."""

MIXES = ("balanced", "dirichlet", "skewed", "two-classes", "one-class", "rare", "few", "single")

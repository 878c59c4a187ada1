"""Inspection: the bank of good patches, the score, the threshold, and naming defects."""

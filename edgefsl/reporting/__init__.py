"""Predictions as records, pages and plots."""

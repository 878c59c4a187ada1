"""Latency by the paper's protocol, and energy on a Jetson."""

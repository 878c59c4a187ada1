"""Finds what is wrong with an install, and how to mend it. It never exports, and never uses the network.

This process imports nothing that could be the broken part, not even NumPy: each check has its own.
"""

"""Finds what is wrong with an install, and how to mend it. It never exports, and never uses the network.

This process imports nothing that could be the broken part, not even NumPy: each check has its own.
"""

from edgefsl.jetson.doctor.fixes import Finding
from edgefsl.jetson.doctor.report import Report, run_checks

__all__ = ["Finding", "Report", "run_checks"]

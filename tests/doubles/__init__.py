"""Stand-ins for a GPU, under the real pycuda and the real CUDA provider of ONNX Runtime.

They check our calls, contexts and memory, and run the kernel's source. They prove no back end.
`.ci/test-cuda` builds them.
"""

import os

import pytest


def require(found, tool):
    """Skip a check whose tool is missing. CI installs every tool, so there it is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {tool}")

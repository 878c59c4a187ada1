"""The checks that load native code. Each returns what it ran on, or raises."""

import json
import logging
import re
import sys
import traceback
from collections.abc import Callable
from functools import partial
from itertools import product
from logging.handlers import BufferingHandler
from pathlib import Path

from edgefsl._util.text import one_line
from edgefsl.errors import BackendError, BundleError, EdgeFSLError

KERNEL_TOLERANCE = 0.01
MAX_MESSAGES = 20


def check_gpu(model: str) -> str:
    from edgefsl.backends.cuda.device import open_gpu

    gpu = open_gpu()
    return f"{gpu.description}, {gpu.memory / 2**30:.1f} GiB, driver for CUDA {gpu.driver_version}"


def check_backend(name: str, model: str) -> str:
    from edgefsl.backends.selection import open_backend
    from edgefsl.bundle import open_bundle

    backend = open_backend(open_bundle(model), name)  # runs the bundle's probe, and checks every row
    backend.close()
    return backend.description


def check_kernel(model: str) -> str:
    import numpy as np

    from edgefsl.backends.cuda import solver as cuda
    from edgefsl.solvers import SolverOptions, solve_task

    random = np.random.default_rng(0)
    classes = np.arange(80) % 5
    features = (random.normal(size=(5, 64))[classes] + random.normal(size=(80, 64))).astype(np.float32)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    task = features[:5], classes[:5], features[5:], SolverOptions()
    gap = np.abs(cuda.solve_task(*task) - solve_task(*task)).max()
    if not gap <= KERNEL_TOLERANCE:
        raise BackendError(f"the solver kernel's probabilities differ from NumPy's by {gap:.2g}")
    return f"the solver kernel agrees with NumPy to {gap:.0e}"


def check_model(model: str) -> str:
    from edgefsl.bundle import locate, open_bundle
    from edgefsl.bundle.weights import WEIGHTS

    if model in WEIGHTS and not locate(model).is_file():  # opening it would download
        raise BundleError(f"there is no bundle for {model} yet: its first use downloads the weights")
    bundle = open_bundle(model)
    for precision, graph in product(bundle.precisions, bundle.graph_names):
        bundle.graph(precision, graph)  # compares its checksum
    return f"{bundle.path} ({', '.join(bundle.precisions)})"


def check_video(model: str) -> str:
    import av

    return f"PyAV {av.__version__}"


def check_camera(model: str) -> str:
    import cv2

    gstreamer = re.search(r"GStreamer:\s+YES", cv2.getBuildInformation())
    return f"OpenCV {cv2.__version__} {'with' if gstreamer else 'without'} GStreamer"


CHECKS: dict[str, Callable[[str], str]] = {
    "gpu": check_gpu,
    "tensorrt": partial(check_backend, "tensorrt"),
    "cuda": partial(check_backend, "cuda"),
    "cpu": partial(check_backend, "cpu"),
    "kernel": check_kernel,
    "model": check_model,
    "video": check_video,
    "camera": check_camera,
}


def main(check: str, model: str, answer_path: str) -> None:
    """Run one check in the child process. The result goes to a file, since libraries print on stdout."""
    records = BufferingHandler(sys.maxsize)
    logging.getLogger("edgefsl").addHandler(records)
    logging.getLogger("edgefsl").setLevel(logging.DEBUG)
    try:
        passed, detail = True, CHECKS[check](model)
    except EdgeFSLError as error:
        passed, detail = False, str(error)
    except Exception as error:
        traceback.print_exc()
        passed, detail = False, f"{type(error).__name__}: {error}"
    # A warning of ours tells of a fall back, such as from fp16 to fp32.
    warnings = [record.getMessage() for record in records.buffer if record.levelno >= logging.WARNING]
    messages = [
        one_line(record.getMessage()) for record in records.buffer if record.name.endswith(".library")
    ]
    status = "failed" if not passed else "warning" if warnings else "ok"
    answer = status, "; ".join([one_line(detail), *warnings]), list(dict.fromkeys(messages))[:MAX_MESSAGES]
    Path(answer_path).write_text(json.dumps(answer))

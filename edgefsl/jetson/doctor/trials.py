"""The checks that load native code. Each returns what it ran on, or raises."""

import io
import json
import logging
import re
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from edgefsl._util.text import one_line
from edgefsl.errors import BackendError, EdgeFSLError

KERNEL_TOLERANCE = 0.01


def try_gpu(model: str) -> str:
    from edgefsl.backends.cuda.device import open_gpu

    gpu = open_gpu()
    return f"{gpu.description}, {gpu.memory / 2**30:.1f} GiB, driver for CUDA {gpu.driver_version}"


def try_backend(name: str, model: str) -> str:
    from edgefsl.backends.selection import open_backend
    from edgefsl.bundle import open_bundle

    backend = open_backend(open_bundle(model), name)  # runs the bundle's probe, and checks every row
    backend.close()
    return backend.description


def try_kernel(model: str) -> str:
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


def try_model(model: str) -> str:
    from edgefsl.bundle import open_bundle

    bundle = open_bundle(model)
    for precision in bundle.precisions:
        bundle.graph(precision)  # compares its checksum
    return f"{bundle.path} ({', '.join(bundle.precisions)})"


def try_camera(model: str) -> str:
    import cv2

    gstreamer = re.search(r"GStreamer:\s+YES", cv2.getBuildInformation())
    return f"OpenCV {cv2.__version__} {'with' if gstreamer else 'without'} GStreamer"


TRIALS: dict[str, Callable[[str], str]] = {
    "gpu": try_gpu,
    "tensorrt": partial(try_backend, "tensorrt"),
    "cuda": partial(try_backend, "cuda"),
    "cpu": partial(try_backend, "cpu"),
    "kernel": try_kernel,
    "model": try_model,
    "camera": try_camera,
}


def main(trial: str, model: str, answer_path: str) -> None:
    """The child process. It answers in a file, as native libraries print on both streams."""
    warnings = io.StringIO()
    logging.getLogger("edgefsl").addHandler(logging.StreamHandler(warnings))
    try:
        passed, detail = True, TRIALS[trial](model)
    except EdgeFSLError as error:
        passed, detail = False, str(error)
    except Exception as error:
        traceback.print_exc()
        passed, detail = False, f"{type(error).__name__}: {error}"
    # A warning tells of a fall back, such as from fp16 to fp32.
    status = "failed" if not passed else "warning" if warnings.getvalue() else "ok"
    detail = "; ".join([one_line(detail), *warnings.getvalue().splitlines()])
    Path(answer_path).write_text(json.dumps([status, detail]))

"""A check's result, and the fix for each known fault, found by the words that the fault prints."""

import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from edgefsl.jetson import Board

FLASH = (
    "Flash JetPack 6.2 or 7, which need an Orin or a Thor. "
    "The first Nano, the TX2 and the Xaviers cannot run TensorRT 10."
)
GPU_EXTRA = "In the checkout: pip uninstall -y onnxruntime && pip install '.[gpu]'"
NO_RUNTIMES = "pip uninstall -y onnxruntime onnxruntime-gpu"
JETPACK_6_INDEX = "https://pypi.jetson-ai-lab.io/jp6/cu126"
REPORT = "This is no known fault. Report it with the output of: edgefsl doctor --format json"


CUDA_12 = (
    "The driver is older than the CUDA 13 that pip's tensorrt and onnxruntime-gpu are built for.\n"
    "Install driver 580 or later. Or keep it, and take TensorRT's CUDA 12 build:\n"
    "pip uninstall -y tensorrt tensorrt-cu13 tensorrt-cu13-libs tensorrt-cu13-bindings\n"
    "pip install tensorrt-cu12"
)
TOOLKIT = "pip compiles pycuda, so first install the CUDA toolkit and g++, and put nvcc on the PATH."

# "absent" is a part that this machine can do without; "warning" is a fault that leaves classifying intact.
Status = Literal["ok", "absent", "warning", "failed"]


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    messages: Sequence[str] = ()  # TensorRT's warnings and errors
    fix: str | None = None
    log: str = ""  # the end of what the check printed, for a bug report


@dataclass(frozen=True)
class Fix:
    symptom: str  # a regular expression
    steps: str
    missing: bool = False  # the part is not installed, which is not the same as broken


def with_fix(finding: Finding, board: Board | None, *, required: bool) -> Finding:
    """Add the fix to a check that failed. A part that is missing and not `required` is only absent."""
    # The log counts too: a library that fails to load often prints the cause and raises something vague.
    evidence = "\n".join([finding.detail, *finding.messages, finding.log])
    for fix in *_anywhere(), *(_on_a_jetson(board) if board else _elsewhere()):
        if re.search(fix.symptom, evidence):
            status = "absent" if fix.missing and not required else finding.status
            return replace(finding, status=status, fix=fix.steps)
    return replace(finding, fix=REPORT)


def reinstall_runtime(board: Board | None) -> str:
    """The command that leaves one ONNX Runtime: the best that this machine can have."""
    if board is None:
        return f"{NO_RUNTIMES} && pip install onnxruntime-gpu"
    # Where a container hides the release, the Python tells: JetPack 7 has 3.12.
    jetpack_6 = board.l4t.startswith("36.") if board.l4t else sys.version_info < (3, 12)
    if jetpack_6:
        return f"{NO_RUNTIMES} && pip install --index-url {JETPACK_6_INDEX} onnxruntime-gpu 'numpy<2'"
    return f"{NO_RUNTIMES} && pip install onnxruntime  # for the CPU only; TensorRT serves the GPU"


def _see_system_packages() -> str:
    make_venv = "/usr/bin/python3 -m venv --system-site-packages"
    if sys.base_prefix == "/usr" and sys.prefix != sys.base_prefix:
        return f"{make_venv} {shlex.quote(sys.prefix)}  # it keeps its packages"
    return f"{make_venv} .venv  # and install edgefsl there: only JetPack's Python has TensorRT"


def _on_a_jetson(board: Board) -> list[Fix]:
    container = "In a container: add --runtime nvidia to docker run."
    return [
        Fix(
            r"libnvdla_compiler\.so",
            f"On the host: sudo apt install nvidia-l4t-dla-compiler && sudo ldconfig\n{container}",
        ),
        Fix("CUDA provider does not start|module 'onnxruntime' has no", reinstall_runtime(board)),
        Fix("no NVIDIA driver", f"On the host: sudo apt install nvidia-l4t-cuda\n{container}"),
        Fix("TensorRT is not installed", f"sudo apt install python3-libnvinfer\n{_see_system_packages()}"),
        Fix("TensorRT .* is too old", FLASH),
        Fix(
            "TensorRT does not load",
            "pip uninstall -y tensorrt tensorrt-cu12 tensorrt-cu13  # pip's hides JetPack's\n"
            "sudo apt install --reinstall python3-libnvinfer",
        ),
        Fix(
            "pycuda does not load",
            "sudo apt install nvidia-jetpack python3-dev\n"
            "pip install --upgrade pip && pip uninstall -y pycuda\n"
            "PATH=/usr/local/cuda/bin:$PATH pip install --no-cache-dir 'pycuda>=2025.1.2'",
        ),
        Fix(
            "CUDA does not start",
            "sudo usermod -aG video,render $USER  # then log in again\n"
            "In a container: add --group-add video --group-add $(getent group render | cut -d: -f3)",
        ),
        Fix("nvcc is not installed", "sudo apt install nvidia-jetpack", missing=True),
        Fix("No module named 'onnxruntime'|is the CPU build", reinstall_runtime(board), missing=True),
        Fix("No module named 'av'", "In the checkout: pip install '.[jetson]'", missing=True),
        Fix("No module named 'cv2'", "sudo apt install libopencv-python", missing=True),
        Fix(
            "without GStreamer",
            "pip uninstall -y opencv-python opencv-python-headless  # they hide JetPack's",
        ),
    ]


def _elsewhere() -> list[Fix]:
    return [
        Fix("no NVIDIA driver", "Install NVIDIA's driver. In a container: add --gpus all to docker run."),
        Fix(r"error:? 35\b|driver version is insufficient", CUDA_12),
        Fix("CUDA provider does not start", "pip install 'onnxruntime-gpu[cuda,cudnn]'"),
        Fix("TensorRT is not installed|No module named 'pycuda'", f"{TOOLKIT}\n{GPU_EXTRA}", missing=True),
        Fix("is the CPU build", reinstall_runtime(None), missing=True),
        Fix("TensorRT does not load|TensorRT .* is too old", "pip install --upgrade 'tensorrt>=10.3'"),
        Fix(
            "pycuda does not load", f"{TOOLKIT}\npip uninstall -y pycuda && pip install --no-cache-dir pycuda"
        ),
        Fix(
            "CUDA does not start", "See that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES shows it."
        ),
        Fix("nvcc is not installed", "Install the CUDA toolkit, and put nvcc on the PATH.", missing=True),
        Fix("No module named 'onnxruntime'", "In the checkout: pip install '.[cpu]'", missing=True),
        Fix("module 'onnxruntime' has no", f"{NO_RUNTIMES} && pip install onnxruntime"),
        Fix(
            "No module named '(cv2|av)'", "For watch, in the checkout: pip install '.[camera]'", missing=True
        ),
    ]


def _anywhere() -> list[Fix]:
    return [
        Fix(r"compiled using NumPy 1\.x|_ARRAY_API not found", "pip install 'numpy>=1.26,<2'"),
        Fix(
            r"(?i)out of memory|signal 9 ",
            "Memory ran out, or the process was killed. Close other programs, the desktop among them.",
        ),
        Fix("still running after", "An engine can take minutes to build: try a longer --timeout."),
        Fix("there is no bundle for", "Export it on another machine, as the message says.", missing=True),
        Fix("no bundle file|is damaged|not an edgefsl bundle", "Copy or export the bundle again."),
        Fix("upgrade edgefsl", "Install the release of edgefsl that exported the bundle."),
    ]

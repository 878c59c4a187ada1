"""A check's result, and the fix for each known fault, found by the words that the fault prints."""

import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from edgefsl.jetson.board import Board

FLASH = (
    "Flash JetPack 6.2 or 7, which need an Orin or a Thor. "
    "The first Nano, the TX2 and the Xaviers cannot run TensorRT 10."
)
NO_RUNTIMES = "pip uninstall -y onnxruntime onnxruntime-gpu"
JETPACK_6_INDEX = "https://pypi.jetson-ai-lab.io/jp6/cu126"
REPORT = "This fault is not a known one. Report it with the output of: edgefsl doctor --format json"
# These symptoms mean that a part is not installed, which is not the same as broken.
MISSING = re.compile("No module named|is not installed|is the CPU build|there is no bundle for")

# Each symptom is a regular expression, and the first that matches wins. These apply on any machine.
FIXES = {
    r"compiled using NumPy 1\.x|_ARRAY_API not found": "pip install 'numpy>=1.26,<2'",
    "(?i)out of memory|signal 9 ": (
        "Memory ran out, or the process was killed. Close other programs, the desktop among them."
    ),
    "still running after": "An engine can take minutes to build: try a longer --timeout.",
    "there is no bundle for .* yet": "To download them now: edgefsl export --backbone NAME",
    "there is no bundle for": "Export it on another machine, as the message says.",
    "no bundle file|is damaged|not an edgefsl bundle": "Copy or export the bundle again.",
    "upgrade edgefsl": "Install the release of edgefsl that exported the bundle.",
}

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


def with_fix(finding: Finding, board: Board | None, *, required: bool) -> Finding:
    """Add the fix to a check that failed. A part that is missing and not `required` is only absent."""
    # The log counts too: a library that fails to load often prints the cause and raises something vague.
    evidence = "\n".join([finding.detail, *finding.messages, finding.log])
    for symptom, fix in (FIXES | (_jetson_fixes(board) if board else _pc_fixes())).items():
        if found := re.search(symptom, evidence):
            status = "absent" if MISSING.search(found[0]) and not required else finding.status
            return replace(finding, status=status, fix=fix)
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


def _jetson_fixes(board: Board) -> dict[str, str]:
    container = "In a container: add --runtime nvidia to docker run."
    if sys.base_prefix == "/usr" and sys.prefix != sys.base_prefix:
        venv = f"{shlex.quote(sys.prefix)}  # it keeps its packages"
    else:
        venv = ".venv  # and install edgefsl there: only JetPack's Python has TensorRT"
    return {
        r"libnvdla_compiler\.so": (
            f"On the host: sudo apt install nvidia-l4t-dla-compiler && sudo ldconfig\n{container}"
        ),
        "CUDA provider does not start|module 'onnxruntime' has no": reinstall_runtime(board),
        "no NVIDIA driver": f"On the host: sudo apt install nvidia-l4t-cuda\n{container}",
        "TensorRT is not installed": (
            f"sudo apt install python3-libnvinfer\n/usr/bin/python3 -m venv --system-site-packages {venv}"
        ),
        "TensorRT .* is too old": FLASH,
        "TensorRT does not load": (
            "pip uninstall -y tensorrt tensorrt-cu12 tensorrt-cu13  # pip's hides JetPack's\n"
            "sudo apt install --reinstall python3-libnvinfer"
        ),
        "pycuda does not load": (
            "sudo apt install nvidia-jetpack python3-dev\n"
            "pip install --upgrade pip && pip uninstall -y pycuda\n"
            "PATH=/usr/local/cuda/bin:$PATH pip install --no-cache-dir 'pycuda>=2025.1.2'"
        ),
        "CUDA does not start": (
            "sudo usermod -aG video,render $USER  # then log in again\n"
            "In a container: add --group-add video --group-add $(getent group render | cut -d: -f3)"
        ),
        "nvcc is not installed": "sudo apt install nvidia-jetpack",
        "No module named 'onnxruntime'|is the CPU build": reinstall_runtime(board),
        "No module named 'av'": "In the checkout: pip install '.[jetson]'",
        "No module named 'cv2'": "sudo apt install libopencv-python",
        "without GStreamer": "pip uninstall -y opencv-python opencv-python-headless  # they hide JetPack's",
    }


def _pc_fixes() -> dict[str, str]:
    toolkit = "pip compiles pycuda, so first install the CUDA toolkit and g++, and put nvcc on the PATH."
    return {
        "no NVIDIA driver": "Install NVIDIA's driver. In a container: add --gpus all to docker run.",
        r"error:? 35\b|driver version is insufficient": (
            "The driver is older than the CUDA 13 that pip's tensorrt and onnxruntime-gpu are built for.\n"
            "Install driver 580 or later. Or keep it, and take TensorRT's CUDA 12 build:\n"
            "pip uninstall -y tensorrt tensorrt-cu13 tensorrt-cu13-libs tensorrt-cu13-bindings\n"
            "pip install tensorrt-cu12"
        ),
        "CUDA provider does not start": "pip install 'onnxruntime-gpu[cuda,cudnn]'",
        "TensorRT is not installed|No module named 'pycuda'": (
            f"{toolkit}\nIn the checkout: pip uninstall -y onnxruntime && pip install '.[gpu]'"
        ),
        "is the CPU build": reinstall_runtime(None),
        "TensorRT does not load|TensorRT .* is too old": "pip install --upgrade 'tensorrt>=10.3'",
        "pycuda does not load": f"{toolkit}\npip uninstall -y pycuda && pip install --no-cache-dir pycuda",
        "CUDA does not start": "See that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES shows it.",
        "nvcc is not installed": "Install the CUDA toolkit, and put nvcc on the PATH.",
        "No module named 'onnxruntime'": "In the checkout: pip install '.[cpu]'",
        "module 'onnxruntime' has no": f"{NO_RUNTIMES} && pip install onnxruntime",
        "No module named '(cv2|av)'": "For watch, in the checkout: pip install '.[camera]'",
    }

"""Compiling the kernels with nvcc. It needs no GPU, so a container can do it in its build stage."""

import logging
import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

from edgefsl._util.files import cache_dir
from edgefsl._util.text import one_line
from edgefsl.backends.cuda.cache import Loaded, fingerprint, load_or_make, read_checksummed, write_checksummed
from edgefsl.errors import BackendError
from edgefsl.solvers.constants import FITTED
from edgefsl.solvers.kernel import SHARED_CONSTANTS

log = logging.getLogger(__name__)

FOLDER = Path(__file__).parent
SOURCE = FOLDER / "kernels.cu"
THREADS = 256
TILE = 8  # a warp computes this many rows and columns of a Gram matrix; rows are padded to a multiple
MATRICES = 3  # a task's Gram matrix, its affinities and its ridge system
FLAGS = ["-std=c++17", "--use_fast_math"]


def constants_header() -> str:
    """constants.h: the NumPy twin's own constants, all as floats, so that the two cannot drift apart."""
    sizes = {"THREADS": THREADS, "TILE": TILE, "MATRICES": MATRICES}
    lines = ["#pragma once"]
    lines += [f"constexpr int {name} = {value};" for name, value in sizes.items()]
    lines += [f"#define {name} {float(value)!r}f" for name, value in SHARED_CONSTANTS.items()]
    lines += [
        f"namespace fitted {{ constexpr float {name} = {value}; }}"
        for name, value in FITTED._asdict().items()
    ]
    return "\n".join([*lines, ""])


def find_nvcc() -> str:
    """nvcc on the PATH, where JetPack puts it, or where pip does."""
    from_pip = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")
    places = os.pathsep.join([*os.get_exec_path(), "/usr/local/cuda/bin", str(from_pip)])
    if not (nvcc := shutil.which("nvcc", path=places)):
        raise BackendError(
            "nvcc is not installed, and the kernel was not compiled by `edgefsl build --kernel`"
        )
    return nvcc


def compile_cubin(capability: int) -> bytes:
    nvcc = find_nvcc()
    log.info("Compiling the solver kernel for sm_%d", capability)
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "constants.h").write_text(constants_header())
            cubin = Path(folder, "kernels.cubin")
            options = ["--cubin", f"-arch=sm_{capability}", *FLAGS, f"-I{folder}", f"-o={cubin}"]
            subprocess.run(
                [nvcc, *options, SOURCE], check=True, capture_output=True, text=True, errors="replace"
            )
            return cubin.read_bytes()
    except subprocess.CalledProcessError as error:
        raise BackendError(f"nvcc failed: {one_line(error.stderr)}") from error
    except OSError as error:
        raise BackendError(f"nvcc cannot run: {error}") from error


def cubin_name(capability: int) -> str:
    sources = [path.read_bytes() for path in [SOURCE, *sorted(FOLDER.glob("*.cuh"))]]
    return f"sm_{capability}-{fingerprint(FLAGS, constants_header(), sources)}.cubin"


def install_cubin(capability: int) -> Path:
    """Compile into the installed package, where a volume mounted over the cache cannot hide it."""
    path = FOLDER / cubin_name(capability)
    write_checksummed(path, compile_cubin(capability))
    return path


def load_cubin(capability: int, load: Callable[[bytes], Loaded]) -> Loaded:
    name = cubin_name(capability)
    if installed := read_checksummed(FOLDER / name):
        return load(installed)
    return load_or_make(cache_dir() / "kernels" / name, lambda: compile_cubin(capability), load)

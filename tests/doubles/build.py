"""Builds the stand-in libraries for the installed pycuda and onnxruntime-gpu: python -m doubles.build FOLDER

Put FOLDER on LD_LIBRARY_PATH. CUDA 12's headers come from pip: nvidia-cuda-{runtime,nvcc}-cu12.
"""

import re
import subprocess
import sys
import sysconfig
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

from edgefsl.backends.cuda.solver import source

HERE = Path(__file__).parent
NOT_SUPPORTED = 801
HEADERS = [
    Path(sysconfig.get_path("purelib"), "nvidia", name, "include") for name in ("cuda_runtime", "cuda_nvcc")
]
COMPILER = ["g++", "-std=c++20", "-fPIC", *(f"-isystem{folder}" for folder in HEADERS)]


def build_driver(folder, *flags):
    """libcuda.so.1. A call that driver.cpp lacks fails."""
    (folder / "constants.h").write_text(source.constants_header())
    names = re.findall(r" (cu[A-Z]\w+)", _imports("pycuda", "_driver*.so"))
    sources = HERE / "driver.cpp", HERE / "threads.cpp", f"-I{source.FOLDER}", "-fno-strict-aliasing", "-O2"
    _link(folder, "libcuda.so.1", names, NOT_SUPPORTED, *sources, *flags)


def build_provider_libraries(folder):
    """What the CUDA provider links to. A call that runtime.cpp lacks succeeds, and does nothing."""
    imports, names = _imports("onnxruntime", "capi/*providers_cuda.so"), defaultdict(list)
    for name, library in re.findall(r" (\w+)@(libcu\S+)", imports):
        names[library].append(name)
    runtime = folder / "runtime.o"
    subprocess.run([*COMPILER, "-c", HERE / "runtime.cpp", "-o", runtime], check=True)
    for library in *names, "libcurand.so.10", "libnvrtc.so.12":
        _link(folder, library, names[library], 0, runtime, folder / "libcuda.so.1", "-Wl,--default-symver")


def _imports(package, pattern):
    [library] = Path(find_spec(package).origin).parent.glob(pattern)
    return subprocess.check_output(["nm", "--dynamic", "--undefined-only", library], text=True)


def _link(folder, library, names, status, *arguments):
    """A library in which each of `names` that has no other definition returns `status`."""
    defaults = folder / f"{library}.cpp"
    defaults.write_text(
        "".join(f'extern "C" [[gnu::weak]] int {name}() {{ return {status}; }}\n' for name in names)
    )
    options = "-shared", "-pthread", f"-I{folder}", f"-Wl,-soname,{library}"
    subprocess.run([*COMPILER, *options, defaults, *arguments, "-o", folder / library], check=True)


if __name__ == "__main__":
    build_driver(Path(sys.argv[1]))
    build_provider_libraries(Path(sys.argv[1]))

import sys
import textwrap

import pytest
from boards import Tree

from edgefsl.jetson.doctor import report as reporting

DRIVER = """
import ctypes

def load(name, *arguments, real=ctypes.CDLL, **options):
    if name != "libcuda.so.1":
        return real(name, *arguments, **options)
    if not {present}:
        raise OSError("libcuda.so.1: cannot open shared object file")

ctypes.CDLL = load
"""


class Install:
    """Breaks the install that the doctor's child processes see, and only theirs."""

    def __init__(self, folder):
        self.folder = folder

    def module(self, name, source):
        path = self.folder / f"{name.replace('.', '/')}.py"
        path.parent.mkdir(exist_ok=True)
        if path.parent != self.folder:
            (path.parent / "__init__.py").touch()
        path.write_text(textwrap.dedent(source))

    def without(self, name):
        self.module(name, f"raise ModuleNotFoundError(\"No module named '{name}'\")")

    def at_start(self, source):
        with (self.folder / "sitecustomize.py").open("a") as stream:
            stream.write(f"{source}\n")

    def driver(self, *, present):
        self.at_start(DRIVER.format(present=present))


@pytest.fixture
def install(tmp_path, monkeypatch):
    (folder := tmp_path / "site").mkdir()
    monkeypatch.setattr(sys, "path", [str(folder), *sys.path])
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return Install(folder)


@pytest.fixture
def jetson(tmp_path, monkeypatch):
    return Tree("orin-nano", tmp_path / "root", monkeypatch)


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    monkeypatch.setattr("edgefsl.jetson.board.ROOT", tmp_path / "root")
    monkeypatch.setattr(reporting, "gpu_present", lambda: False)

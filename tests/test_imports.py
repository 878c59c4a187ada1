"""No module of the runtime imports itself through others, even lazily."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import edgefsl

ROOT = Path(edgefsl.__file__).parent


def test_no_import_runs_in_a_circle():
    paths = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in ROOT.rglob("*.py")
    }
    del paths["edgefsl"]  # it only names the public API

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                modules = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (module if module in paths else node.module for module in modules)

    graph = {name: set(imported(path)) & paths.keys() for name, path in paths.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(paths)

"""Recipes: a folder of classifiers, all kept prepared, of which one is served."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from edgefsl._util.files import atomic_write
from edgefsl._util.text import printable
from edgefsl.classifier import Classifier
from edgefsl.encoder import Encoder
from edgefsl.errors import InputError
from edgefsl.station.serving import ClassifierFile, NotReady, Served


class Recipe(NamedTuple):
    name: str  # its file's, without the suffix
    number: int | None  # the digits that the name starts with, by which a PLC chooses it
    error: str | None  # why it cannot be served


def recipe_files(folder: Path) -> dict[str, Path]:
    """The classifiers in a folder, by name."""
    return {path.stem: path for path in sorted(folder.glob("[!.]*.fsl"))}


class Recipes:
    """Serves one classifier of a folder at a time. It works from any thread.

    Args:
        folder: Holds a `.fsl` file for each recipe. Files may come, change and go.
        encoder: Runs them all, so they must be of its model.
        memory: A file that keeps the choice for the next start.
    """

    def __init__(self, folder: Path, encoder: Encoder, memory: Path) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._folder, self._encoder, self._memory = folder, encoder, memory
        self._files: dict[str, ClassifierFile] = {}  # replaced whole, so that readers need no lock
        self._lock = threading.Lock()
        self._switcher = ThreadPoolExecutor(1, "edgefsl recipes")
        self._switches = 0
        self._blank = ClassifierFile(None, Classifier(encoder)).served
        # The chosen recipe's file; or with none, an empty classifier that says why.
        self._chosen: ClassifierFile | Served = replace(self._blank, fault="no recipe is chosen")
        self.refresh()
        if memory.exists():
            self._chosen = self._find(memory.read_text("utf-8", "surrogatepass"))

    @property
    def served(self) -> Served:
        chosen = self._chosen
        return chosen if isinstance(chosen, Served) else chosen.served

    @property
    def current(self) -> Recipe | None:
        served = self.served
        return _recipe_of(served) if served.path else None

    def list(self) -> list[Recipe]:
        return [_recipe_of(file.served) for _, file in sorted(self._files.items())]

    def switch(self, recipe: str | int) -> Future[Recipe]:
        """Start to serve a recipe, by name or number. The previous one stops at once, whatever follows."""
        with self._lock:
            if self._find(str(recipe)) is self._chosen and not self.served.fault:
                return self._switcher.submit(_recipe_of, self.served)  # a part in view keeps its verdict
            self._switches += 1
            self._chosen = replace(self._blank, fault=f"switching to the recipe {printable(str(recipe))}")
            return self._switcher.submit(self._switch, str(recipe), self._switches)

    def refresh(self) -> None:
        """Prepare the recipes that are new or have changed."""
        self._list_folder()
        for file in self._files.values():
            file.refresh()

    def changing(self) -> AbstractContextManager[Classifier]:
        """As for `ClassifierFile`, on the recipe that is chosen now."""
        chosen = self._chosen
        if isinstance(chosen, Served):
            raise NotReady(chosen.fault)
        return chosen.changing()

    def _switch(self, wanted: str, turn: int) -> Recipe:
        self.on_change()
        try:
            # Or on a full disk, a restart would bring the previous product back.
            self._memory.unlink(missing_ok=True)
            with atomic_write(self._memory) as stream:
                stream.write(wanted.encode("utf-8", "surrogatepass"))
            self._list_folder()
            chosen = self._find(wanted)
        except OSError as error:
            chosen = self._failure(f"the choice of a recipe cannot be saved: {error}")
        if isinstance(chosen, ClassifierFile):
            chosen.refresh()
        with self._lock:
            if turn == self._switches:  # else a later switch waits its turn
                self._chosen = chosen
        self.on_change()
        served = chosen if isinstance(chosen, Served) else chosen.served
        if served.fault:
            raise InputError(served.fault)
        return _recipe_of(served)

    def _find(self, wanted: str) -> ClassifierFile | Served:
        files = self._files
        if wanted in files:
            return files[wanted]
        names = [name for name in files if wanted.isdigit() and str(_number_of(name)) == wanted]
        if not names:
            return self._failure(f"there is no recipe {printable(wanted)} in {self._folder}")
        if len(names) > 1:
            return self._failure(f"the recipes {' and '.join(sorted(names))} share a number: rename one")
        return files[names[0]]

    def _failure(self, reason: str) -> Served:
        return replace(self._blank, fault=reason, healthy=False)

    def _list_folder(self) -> None:
        paths = recipe_files(self._folder)
        with self._lock:
            # The chosen file stays when it is gone, so that it is served again when it comes back.
            files = {
                name: file for name, file in self._files.items() if name in paths or file is self._chosen
            }
            for name in paths.keys() - files.keys():
                file = files[name] = ClassifierFile(paths[name], Classifier(self._encoder), None, (), name)
                file.on_change = partial(self._file_changed, file)
            self._files = files

    def _file_changed(self, file: ClassifierFile) -> None:
        if file is self._chosen:
            self.on_change()


def _number_of(name: str) -> int | None:
    digits = re.match("[0-9]+", name)
    return int(digits[0]) if digits else None


def _recipe_of(served: Served) -> Recipe:
    name = served.recipe or ""
    return Recipe(name, _number_of(name), served.fault or served.fitted.obstacle)

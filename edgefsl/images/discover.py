"""Finding the images in folders as people really keep them."""

import logging
import os
import re
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path

from edgefsl._util.files import StrPath
from edgefsl._util.kinds import IMAGE_SUFFIXES
from edgefsl.errors import InputError

log = logging.getLogger(__name__)

CLUTTER = re.compile(
    r"(?i)__macosx|thumbs\.db|desktop\.ini|@eadir|\$recycle\.bin|system volume information|lost\+found"
)


def find_images(paths: Iterable[StrPath]) -> list[Path]:
    """Each named file, whatever it is called, and the images at any depth in each named folder."""
    found: list[Path] = []
    ignored: list[Path] = []
    for path in map(Path, paths):
        images = images_under(path, ignored) if path.is_dir() else [path]
        if not images:
            raise InputError(f"there are no images in {path}")
        found += images
    log_ignored(ignored)
    return list(dict.fromkeys(found))


def is_clutter(name: str) -> bool:
    """Whether a system or a tool made this file or folder. A name such as `.5mm` is a number, not hidden."""
    return (name.startswith(".") and not name[1:2].isdigit()) or bool(CLUTTER.fullmatch(name))


def leads_back(path: Path) -> bool:
    """Whether `path` is a link to a folder above it, which would bring in that folder's other branches."""
    if not path.is_symlink() or not path.is_dir():
        return False
    target = path.resolve()
    # Not `resolve`, which would follow the link; nor `absolute`, which keeps the folder before a `..`.
    return any(parent.resolve().is_relative_to(target) for parent in Path(os.path.abspath(path)).parents)  # noqa: PTH100


def images_under(root: Path, ignored: list[Path] | None = None) -> list[Path]:
    """The images at any depth in `root`, sorted. Other files, apart from clutter, are added to `ignored`."""
    images: list[Path] = []
    others = [] if ignored is None else ignored
    visited, trees = set(), [root]
    for tree in trees:  # links come last, so that a folder goes by its real name where it has one
        # A folder that cannot be listed counts as an image, so that it is reported and not passed over.
        for name, subfolders, files in os.walk(
            tree, onerror=lambda error: images.append(Path(error.filename))
        ):
            if (real := (folder := Path(name)).resolve()) in visited:
                subfolders.clear()
                continue
            visited.add(real)
            subfolders[:] = sorted(filterfalse(is_clutter, subfolders))
            trees += [
                path
                for path in map(folder.joinpath, subfolders)
                if path.is_symlink() and not leads_back(path)
            ]
            for path in map(folder.joinpath, sorted(filterfalse(is_clutter, files))):
                (images if path.suffix.lower() in IMAGE_SUFFIXES else others).append(path)
    return sorted(images, key=str)


def log_ignored(ignored: list[Path]) -> None:
    if ignored:
        log.info("Files passed over, as not named like images: %d, such as %s", len(ignored), ignored[0])

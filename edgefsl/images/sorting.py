"""Putting images into one folder a label."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from edgefsl._util.files import StrPath, create_new
from edgefsl.images.discover import is_clutter

UNKNOWN_FOLDER = "%unknown"
RESERVED_FOLDERS = (UNKNOWN_FOLDER, "%fault", "%fail")  # for images that a person must label
# What Linux, or the FAT of a memory card, forbids in a name; and a % that would read as one of our escapes.
_UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|]|%(?=[0-7][0-9A-F]|(?:unknown|fault|fail)$)')
_ESCAPE = re.compile(r"%[0-7][0-9A-F]")


def label_folder(label: str | None) -> str:
    """A folder name that no other label has, that stays inside its parent, and that is read as a class."""
    if label is None:
        return UNKNOWN_FOLDER
    name = _UNSAFE.sub(lambda match: _escaped(match[0]), label)
    return _escaped(name[0]) + name[1:] if is_clutter(name) else name


def folder_label(name: str) -> str:
    """The label that `label_folder` made this name from."""
    return _ESCAPE.sub(lambda match: unquote(match[0]), name)


def sort_into(folder: StrPath, labelled: Iterable[tuple[StrPath, str | None]]) -> list[Path]:
    """Copy images into one subfolder a label, and return where each went. Nothing is ever overwritten.

    A name that is taken gets a number, as in `photo-2.jpg`. A copy that is already there is not made again.

    Args:
        folder: The parent of the labels' folders. Missing folders are made.
        labelled: Each image's path and its label, or None for an unknown image.
    """
    taken: dict[Path, int] = {}
    copies = []
    for image, label in labelled:
        wanted = Path(folder, label_folder(label), Path(image).name)
        # Starting after this run's last copy keeps the cost linear where many images share one name.
        for number in count(taken.get(wanted, 0) + 1):
            target = wanted if number == 1 else wanted.with_stem(f"{wanted.stem}-{number}")
            if _copy(Path(image), target):
                break
        taken[wanted] = number
        copies.append(target)
    return copies


def _escaped(character: str) -> str:
    return f"%{ord(character):02X}"


def _copy(image: Path, target: Path) -> bool:
    """Whether `target` now holds the image, which it does not if it already held anything else."""
    if not target.exists():
        try:
            with image.open("rb") as original, create_new(target) as copy:
                shutil.copyfileobj(original, copy)
        except FileExistsError as error:
            if error.filename != str(target):  # a file lies where a folder should be
                raise
        else:
            os.utime(target, (image.stat().st_atime, image.stat().st_mtime))
            return True
    return target.is_file() and filecmp.cmp(image, target, shallow=False)

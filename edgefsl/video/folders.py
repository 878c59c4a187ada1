"""The clips and images in a folder, and those that arrive there."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edgefsl._util.files import Version, file_version
from edgefsl._util.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from edgefsl.errors import ImageError, InputError
from edgefsl.images import read_image

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25  # polling, because notifications miss what other machines write to a shared folder
PATIENCE_SECONDS = 10.0  # without a change, after which a file that may be unfinished is taken as it is


@dataclass(eq=False)
class ArrivingFile:
    """A file of a folder."""

    path: Path
    version: Version = ()
    taken_after: float = float("-inf")  # as for `Frame`
    changed: float = 0.0  # when this version was first seen
    is_read: bool = False  # whether this version has been tried as an image
    data: bytes | None = None


def is_clip(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def files_in(
    folder: Path,
    stopped: threading.Event,
    follow: bool | None,
    recursive: bool,
    old: dict[Path, Version] | None,
) -> Iterator[ArrivingFile]:
    """The clips and images in `folder`, with frame2 before frame10. `VideoSource` has the options.

    `old` holds the files to leave out, if only new ones are wanted.
    """
    listed, present = time.perf_counter(), versions_in(folder, recursive)
    if follow is False or (follow is None and old is None and any(map(is_clip, present))):
        if not present:
            raise InputError(f"{folder} has no clips or images: name their folder, or add --recursive")
        yield from (ArrivingFile(path) for path in sorted(present, key=_natural_order))
        return
    log.info("Watching %s for new files, %s its subfolders", folder, "and" if recursive else "but not")
    given = old or {}
    pending = {
        path: ArrivingFile(path, present[path], changed=listed) for path, _ in present.items() - given.items()
    }
    pause = POLL_SECONDS
    while not stopped.wait(pause):
        before, listed, worked = listed, time.perf_counter(), time.thread_time()
        present = versions_in(folder, recursive)
        pause = max(POLL_SECONDS, 10 * (time.thread_time() - worked))  # a tenth of a core at most
        given = {path: version for path, version in given.items() if present.get(path) == version}
        pending = {
            path: pending.get(path) or ArrivingFile(path, taken_after=_written(path, before))
            for path in sorted(present.keys() - given.keys(), key=_natural_order)
        }
        for path, file in list(pending.items()):
            if file.version != present[path]:
                file.version, file.changed, file.is_read = present[path], listed, False
            elif _is_finished(file, listed - file.changed > PATIENCE_SECONDS):
                given[path] = pending.pop(path).version
                yield file
                file.data = None


def _is_finished(file: ArrivingFile, is_overdue: bool) -> bool:
    """Whether a file that has stopped growing is whole. A writer may only pause, so an image must decode."""
    if file.is_read or is_clip(file.path):
        return is_overdue
    file.is_read = True
    try:
        data = file.path.read_bytes()
        read_image(data, 1)
    except (ImageError, OSError):
        return False
    file.data = data if file_version(file.path) == file.version else None
    return file.data is not None


def _written(path: Path, absent: float) -> float:
    """When a new file was written, by `time.perf_counter`. It was not there at the time `absent`."""
    try:
        age = max(time.time() - path.stat().st_ctime, 0)
    except OSError:
        return absent
    return max(time.perf_counter() - age, absent)


def versions_in(folder: Path, recursive: bool) -> dict[Path, Version]:
    """The clips and images that a folder holds now."""

    def refuse(error: OSError) -> None:
        """A folder that cannot be listed would hide parts. A subfolder that was just removed hides none."""
        if not isinstance(error, FileNotFoundError) or error.filename == os.fspath(folder):
            raise error

    versions = {}
    for parent, subfolders, names in os.walk(folder, onerror=refuse):
        subfolders[:] = [name for name in subfolders if recursive and not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if (is_clip(path) or path.suffix.lower() in IMAGE_SUFFIXES) and path.is_file():
                versions[path] = file_version(path)
    return versions


def _natural_order(path: Path) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", str(path)))]

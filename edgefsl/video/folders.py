"""The clips and images in a folder, and those that arrive there."""

import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edgefsl._util.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25  # polling, because notifications miss what other machines write to a shared folder

Version = tuple[int, int]  # a file's time of change and its size


def is_clip(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def listed_files(folder: Path) -> list[Path]:
    """The clips and images directly in `folder`, with frame2 before frame10."""
    return [folder / name for name in sorted(_versions(folder), key=_natural_order)]


def arriving_files(folder: Path, stopped: threading.Event) -> Iterator[Path]:
    """The files in `folder`, then each one that is added or rewritten, once it has stopped growing."""
    log.info("Watching %s for new files, but not its subfolders", folder)
    given: dict[str, Version] = {}
    before = _versions(folder)
    pause = POLL_SECONDS
    while not stopped.wait(pause):
        started = time.thread_time()
        now = _versions(folder)
        pause = max(POLL_SECONDS, 10 * (time.thread_time() - started))  # a tenth of a core at most
        given = {name: version for name, version in given.items() if now.get(name) == version}
        ready = [name for name in now.keys() - given.keys() if now[name] == before.get(name) and now[name][1]]
        for name in sorted(ready, key=_natural_order):
            given[name] = now[name]
            yield folder / name
        before = now


def _versions(folder: Path) -> dict[str, Version]:
    versions = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            path = Path(entry.name)
            if not entry.name.startswith(".") and (is_clip(path) or path.suffix.lower() in IMAGE_SUFFIXES):
                with suppress(FileNotFoundError):  # removed since it was listed
                    if entry.is_file():
                        versions[entry.name] = entry.stat().st_mtime_ns, entry.stat().st_size
    return versions


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]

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
from edgefsl.errors import InputError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25  # polling, because notifications miss what other machines write to a shared folder

Version = tuple[int, int]  # a file's time of change and its size


def is_clip(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def files_in(folder: Path, follow: bool | None, stopped: threading.Event) -> Iterator[Path]:
    """The clips and images directly in `folder`, with frame2 before frame10.

    With `follow`, which is the default where there are no clips, each file that is added or rewritten comes
    too, once it has stopped growing.
    """
    before = _versions(folder)
    if follow is False or (follow is None and any(is_clip(Path(name)) for name in before)):
        if not before:
            raise InputError(f"the folder {folder} has no clips or images: name the folder that holds them")
        yield from (folder / name for name in sorted(before, key=_natural_order))
        return
    log.info("Watching %s for new files, but not its subfolders", folder)
    given: dict[str, Version] = {}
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

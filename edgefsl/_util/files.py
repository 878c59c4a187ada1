"""Writing files so that a kill, a full disk or a second writer loses nothing."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

StrPath = str | os.PathLike[str]


def cache_dir() -> Path:
    """Where bundles, engines and compiled kernels are kept."""
    return Path(os.environ.get("EDGEFSL_CACHE") or platformdirs.user_cache_path("edgefsl"))


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on the disk."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or a device such as /dev/stdout must be written to, never replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return

    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):  # a rename would ignore the protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    partial = target.with_name(f".edgefsl-{os.urandom(6).hex()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = os.fspath(path)  # name the user's file, not the temporary one
        raise
    finally:
        if partial.exists():
            partial.unlink()


def locked(path: StrPath) -> AbstractContextManager[Any]:
    """Keep other writers of `path` waiting. The lock ends with its process."""
    from filelock import FileLock

    target = Path(os.path.realpath(path))
    return FileLock(target.with_name(f".{target.name}.lock"))

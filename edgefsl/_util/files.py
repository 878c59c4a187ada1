"""Writing files so that a mistyped name, a kill, a full disk or a second writer loses nothing."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs
import xxhash

from edgefsl._util.kinds import MODEL_FILES, Kind, StrPath, declared_kind, kind_of
from edgefsl.errors import InputError

OPEN_FILES = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/")

Version = tuple[int, ...]


def cache_dir() -> Path:
    """Where bundles, engines and compiled kernels are kept."""
    return Path(os.environ.get("EDGEFSL_CACHE") or platformdirs.user_cache_path("edgefsl"))


def file_checksum(path: Path) -> bytes:
    """A quick hash of a file, which tells copies and damage but is no defence against forgery."""
    digest = xxhash.xxh3_128()
    with path.open("rb") as stream:
        while block := stream.read(2**18):
            digest.update(block)
    return digest.digest()


def file_version(file: StrPath | int) -> Version:
    """A value that changes when a file, given by path or descriptor, is rewritten. Empty for no file."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except (OSError, ValueError):  # missing, or no name that a file could have
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def check_output(path: StrPath, kind: Kind | None) -> None:
    """Raise unless a file of this kind may be written at `path`. Call it before long work.

    A model file replaces only its own kind, and results only the unchanged results of an earlier run.
    """
    path = Path(path)
    if not (path.is_file() or path.is_dir()) or os.fspath(path).startswith(OPEN_FILES):
        return
    if kind and not _is_replaceable(path, kind):
        present = kind_of(path)
        what = "not an unchanged output of edgefsl" if present in (kind, Kind.OTHER) else present.value
        raise InputError(f"{path} is {what}, and would be lost: choose another name, or remove it")
    if not os.access(path, os.W_OK):  # a rename would ignore the protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


@contextmanager
def atomic_write(path: StrPath, kind: Kind | None = None, *, private: bool = False) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on the disk.

    Args:
        path: Where the file goes. Missing folders are made.
        kind: What is being written, for `check_output`. Leave it out only where edgefsl chooses the name.
        private: Only this user may read the file, or enter its folder if that is new.
    """
    check_output(path, kind)
    if os.fspath(path).startswith(OPEN_FILES) or (Path(path).exists() and not Path(path).is_file()):
        # A pipe, a device or a redirected /dev/stdout must be written to, never replaced or emptied.
        with Path(path).open("ab") as stream:
            yield stream
        return

    target = Path(os.path.realpath(path))
    with _partial_file(target, private) as stream:
        if target.exists() and not private:
            shutil.copymode(target, stream.name)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
        Path(stream.name).replace(target)
    if kind and kind not in MODEL_FILES:
        # Without a cache to write to, the next run refuses this file.
        with suppress(OSError), atomic_write(_receipt(target, kind)) as receipt:
            receipt.write(file_checksum(target))


@contextmanager
def create_new(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` once it is whole. Raises FileExistsError if anything is there."""
    with _partial_file(path) as stream:
        yield stream
        stream.flush()
        path.touch(exist_ok=False)  # claims the name, which a rename would take from another writer
        Path(stream.name).replace(path)


def locked(path: StrPath) -> AbstractContextManager[Any]:
    """Keep other writers of `path` waiting. The lock ends with its process."""
    from filelock import FileLock

    target = Path(os.path.realpath(path))
    return FileLock(target.with_name(f".{target.name}.lock"))


def _is_replaceable(path: Path, kind: Kind) -> bool:
    if path.is_dir():
        return False
    if not path.stat().st_size:
        return True
    if kind in MODEL_FILES:  # the cache's own bundles are replaced however damaged they are
        return declared_kind(path) is kind or path.parent == cache_dir() / "bundles"
    receipt = _receipt(path, kind)
    return receipt.is_file() and receipt.read_bytes() == file_checksum(path)


def _receipt(path: Path, kind: Kind) -> Path:
    """Where the checksum of the results last written at `path` is kept."""
    return (
        cache_dir() / "outputs" / kind.name.lower() / xxhash.xxh3_128_hexdigest(os.fsencode(path.resolve()))
    )


@contextmanager
def _partial_file(target: Path, private: bool = False) -> Iterator[BinaryIO]:
    """A hidden file beside `target`, which is removed unless it has been renamed.

    The tempfile module's files ignore the umask, so other users could not read the results.
    """
    path = target.with_name(f".edgefsl-{os.urandom(6).hex()}.partial")
    try:
        target.parent.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        with open(path, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as stream:
            yield stream
    except OSError as error:
        if error.errno and error.filename in (None, path, str(path)):
            error.filename = os.fspath(target)  # name the user's file, not a temporary one
        raise
    finally:
        with suppress(OSError):
            path.unlink()

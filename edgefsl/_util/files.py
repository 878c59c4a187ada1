"""Writing files so that a mistyped name, a kill, a full disk or a second writer loses nothing."""

import errno
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs
import xxhash

from edgefsl._util.kinds import Kind, StrPath, holds_results, kind_of
from edgefsl.errors import InputError

PARTIAL_PREFIX = ".edgefsl-"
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


def file_version(path: Path) -> Version:
    """A value that changes whenever the file does."""
    try:
        status = path.stat()
    except (OSError, ValueError):  # missing, or no name that a file could have
        return ()
    return status.st_ino, status.st_size, status.st_ctime_ns


def check_output(path: StrPath, kind: Kind | None) -> None:
    """Raise unless a file of this kind may be written at `path`. Call it before long work."""
    path = Path(path)
    if not path.is_file() and not path.is_dir():
        return
    if kind is Kind.BUNDLE and path.parent == cache_dir() / "bundles":
        return  # however damaged it is, exporting again must mend it
    if kind and (present := kind_of(path)) not in (kind, Kind.EMPTY):
        raise InputError(f"{path} is {present.value}, and would be lost: choose another name, or remove it")
    is_appended_to = os.fspath(path).startswith(OPEN_FILES)
    if kind is Kind.TEXT and present is Kind.TEXT and not (is_appended_to or holds_results(path)):
        raise InputError(f"{path} holds no results, and would be lost: choose another name, or remove it")
    if not os.access(path, os.W_OK):  # a rename would ignore the protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


@contextmanager
def atomic_write(path: StrPath, kind: Kind | None = None) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is whole and on the disk.

    Until then it has no name, so a process that is killed leaves nothing behind.

    Args:
        path: Where the file goes. Missing folders are made.
        kind: What is being written: an existing file of any other kind is refused. Leave it out only where
            edgefsl chooses the name.
    """
    check_output(path, kind)
    if os.fspath(path).startswith(OPEN_FILES) or (Path(path).exists() and not Path(path).is_file()):
        # A pipe, a device or a redirected /dev/stdout must be written to, never replaced or emptied.
        with os.fdopen(os.open(path, os.O_WRONLY), "wb") as stream:
            if stream.seekable():
                stream.seek(0, os.SEEK_END)
            yield stream
        return

    target = Path(os.path.realpath(path))
    with _nameless_file(target.parent, path) as stream:
        yield stream
        _sync(stream)
        _replace(stream, target)


@contextmanager
def create_new(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` once it is whole. Raises FileExistsError if anything is there."""
    with _nameless_file(path.parent, path) as stream:
        yield stream
        stream.flush()
        with _sigterm_deferred():
            _link(stream, path)


def locked(path: StrPath) -> AbstractContextManager[Any]:
    """Keep other writers of `path` waiting. The lock ends with its process."""
    from filelock import FileLock

    target = Path(os.path.realpath(path))
    return FileLock(target.with_name(f".{target.name}.lock"))


@contextmanager
def _nameless_file(folder: Path, path: StrPath) -> Iterator[BinaryIO]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _open_nameless(folder) as stream:
            yield stream
    except OSError as error:
        if error.errno and (error.filename is None or PARTIAL_PREFIX in str(error.filename)):
            error.filename = os.fspath(path)  # name the user's file, not a temporary one
        raise


def _open_nameless(folder: Path) -> BinaryIO:
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    except (AttributeError, OSError):  # macOS, exFAT and NFS lack O_TMPFILE
        return tempfile.TemporaryFile(dir=folder, prefix=PARTIAL_PREFIX)


def _replace(stream: BinaryIO, target: Path) -> None:
    """Give `stream` a temporary name, then rename that over `target`: a hard link cannot replace a file."""
    partial = target.with_name(f"{PARTIAL_PREFIX}{os.urandom(6).hex()}.partial")
    with _sigterm_deferred():
        try:
            _link(stream, partial)
            with suppress(FileNotFoundError):
                shutil.copymode(target, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _link(stream: BinaryIO, path: Path) -> None:
    """Give a nameless file its name, or else copy it there. Raises FileExistsError."""
    try:
        # With a src_dir_fd, which an absolute path ignores, Python calls linkat and follows the link.
        os.link(f"/proc/self/fd/{stream.fileno()}", path, src_dir_fd=stream.fileno())
    except OSError:  # only a file from O_TMPFILE can be linked
        copy = path.open("xb")
        try:
            with copy:
                stream.seek(0)
                shutil.copyfileobj(stream, copy)
                _sync(copy)
        except BaseException:
            path.unlink()
            raise


def _sync(stream: BinaryIO) -> None:
    stream.flush()
    os.fsync(stream.fileno())


@contextmanager
def _sigterm_deferred() -> Iterator[None]:
    """Let the block finish before SIGTERM ends the process. A handler of the program's own is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    received = []
    signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)

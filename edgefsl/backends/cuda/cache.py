"""Engines and cubins on disk. The driver may crash on a damaged one, so each starts with its checksum."""

import hashlib
import logging
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from edgefsl._util.files import atomic_write, cache_dir, locked
from edgefsl.errors import BackendError

log = logging.getLogger(__name__)
Loaded = TypeVar("Loaded")
CHECKSUM_BYTES = hashlib.sha256().digest_size
FAILURE_SUFFIX = ".failed"
TRANSIENT_FAULTS = r"(?i)out ?of ?memory|insufficient|cannot start|is not installed|nvcc cannot run|abandoned"


def fingerprint(*facts: object) -> str:
    """A part of a file name that changes when any of `facts` does."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


def _checksum(path: Path, content: bytes) -> bytes:
    # It covers the name too, so a sound file that was made for something else does not pass.
    checksum = hashlib.sha256(path.name.encode())
    checksum.update(content)
    return checksum.digest()


def read_checksummed(path: Path) -> bytes | None:
    """What `write_checksummed` put at `path`, or None if that is missing or damaged."""
    with suppress(OSError), path.open("rb") as stream:
        checksum, content = stream.read(CHECKSUM_BYTES), stream.read()
        if checksum == _checksum(path, content):
            return content
    return None


def write_checksummed(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(_checksum(path, content))
        stream.write(content)


def load_or_make(path: Path, make: Callable[[], bytes], load: Callable[[bytes], Loaded]) -> Loaded:
    """Load the file at `path`. If it is missing, damaged or refused by `load`, one process makes it anew.

    Making takes minutes, so a failure to make or load a new one is remembered until `forget_failures`.
    """
    if (cached := read_checksummed(path)) is not None:
        try:
            return load(cached)
        except BackendError as error:
            if _is_transient(error):
                raise
            log.debug("Cannot load %s: %s", path, str(error))
    with ExitStack() as stack:
        with suppress(OSError):  # a read-only cache has no lock, and no writer to wait for
            stack.enter_context(locked(path))
        if (latest := read_checksummed(path)) not in (None, cached):
            return load(latest)
        failure = path.with_suffix(FAILURE_SUFFIX)
        if cause := read_checksummed(failure):
            raise BackendError(f"{cause.decode()} (in an earlier run; `edgefsl build` tries again)")
        try:
            content = make()
            _save(path, content)
            return load(content)
        except BackendError as error:
            if not _is_transient(error):
                with suppress(OSError):
                    write_checksummed(failure, str(error).encode(errors="replace"))
            raise


def forget_failures() -> None:
    for failure in cache_dir().glob(f"*/*{FAILURE_SUFFIX}"):
        with suppress(OSError):
            failure.unlink()


def _is_transient(error: BackendError) -> bool:
    """Whether the cause lies in the machine's present state, and not in the file."""
    return bool(re.search(TRANSIENT_FAULTS, str(error)))


def _save(path: Path, content: bytes) -> None:
    try:
        write_checksummed(path, content)
    except OSError as error:
        advice = "set EDGEFSL_CACHE to a writable folder"
        log.warning("Cannot save %s (%s), so each start makes it again: %s", path, error.strerror, advice)

"""Engines and cubins on disk. The driver may crash on a damaged one, so each starts with its checksum."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from edgefsl._util.files import atomic_write, locked
from edgefsl.errors import BackendError

log = logging.getLogger(__name__)
Loaded = TypeVar("Loaded")
SEAL_BYTES = hashlib.sha256().digest_size


def fingerprint(*facts: object) -> str:
    """A part of a file name that changes when any of `facts` does."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


def _seal(path: Path, content: bytes) -> bytes:
    # It covers the name too, so a sound file that was made for something else does not pass.
    seal = hashlib.sha256(path.name.encode())
    seal.update(content)
    return seal.digest()


def read_checksummed(path: Path) -> bytes | None:
    """What `write_checksummed` put at `path`, or None if that is missing or damaged."""
    with suppress(OSError), path.open("rb") as stream:
        seal, content = stream.read(SEAL_BYTES), stream.read()
        if seal == _seal(path, content):
            return content
    return None


def write_checksummed(path: Path, content: bytes) -> None:
    with atomic_write(path) as stream:
        stream.write(_seal(path, content))
        stream.write(content)


def load_or_make(path: Path, make: Callable[[], bytes], load: Callable[[bytes], Loaded]) -> Loaded:
    """Load the file at `path`. If it is missing, damaged or refused by `load`, one process makes it anew."""
    if (cached := read_checksummed(path)) is not None:
        try:
            return load(cached)
        except BackendError as error:
            log.warning("Replacing %s: %s", path, error)
    with ExitStack() as stack:
        with suppress(OSError):  # a read-only cache has no lock, and no writer to wait for
            stack.enter_context(locked(path))
        if (latest := read_checksummed(path)) not in (None, cached):
            return load(latest)
        content = make()
        loaded = load(content)
        try:
            write_checksummed(path, content)
        except OSError as error:
            log.warning(
                "Cannot save %s (%s), so each start makes it again: set EDGEFSL_CACHE to a writable folder",
                path, error.strerror,
            )  # fmt: skip
        return loaded

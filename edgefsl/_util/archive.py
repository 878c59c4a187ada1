"""The container of bundles and saved classifiers: a zip with a versioned JSON manifest and no pickle.

A file may come from anyone, so nothing in it can ask for much more memory than the file's own size.
"""

import io
import json
import math
import os
import struct
import tokenize
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgefsl._util.files import StrPath, atomic_write, file_version
from edgefsl._util.kinds import Kind, kind_of, wrong_kind
from edgefsl.errors import EdgeFSLError

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 2**26  # about 250,000 examples
# Members are written uncompressed. This leaves room for a file that another tool has zipped again.
MAX_INFLATION = 4
FREE_BYTES = 2**20  # that any file may unpack to beyond that
COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others without a limit
MALFORMED = (
    ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError,
    struct.error, zipfile.BadZipFile, zlib.error,
)  # fmt: skip


@dataclass(frozen=True)
class Format:
    """One kind of file: its name in messages, its newest version, and the error and advice for damage."""

    name: str
    version: int
    error: type[EdgeFSLError]
    fix: str

    @property
    def kind(self) -> Kind:
        return Kind[self.name.upper()]

    def refuse_newer(self, path: StrPath, version: int) -> None:
        if version > self.version:
            raise self.error(
                f"{path} is a {self.name} of format {version}, and this release reads up to "
                f"format {self.version}: upgrade edgefsl"
            )


class _PositionalFile(io.FileIO):
    """A file that keeps its own position. The descriptor's is shared with forked processes."""

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)
        self.position, self.length = 0, os.fstat(self.fileno()).st_size

    def read(self, size: int | None = -1) -> bytes:
        left = max(self.length - self.position, 0)
        content = os.pread(
            self.fileno(), left if size is None or size < 0 else min(size, left), self.position
        )
        self.position += len(content)
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = max((0, self.position, self.length)[whence] + offset, 0)
        return self.position

    def tell(self) -> int:
        return self.position


class Archive:
    """An open archive. Members are read when asked for and never extracted, so no name can reach the disk.

    The file stays open, so a reader keeps one whole version while a writer replaces it. Threads and
    forked processes may read at once. An archive pickles as its path.
    """

    def __init__(self, path: StrPath, file_format: Format) -> None:
        self.path = Path(path)
        self._absolute_path = self.path.absolute()
        self._format = file_format
        if kind_of(path) not in (file_format.kind, Kind.EMPTY, Kind.OTHER):
            raise file_format.error(wrong_kind(path, file_format.kind.value))
        self._file = _PositionalFile(path)
        weakref.finalize(self, self._file.close).atexit = False  # an exit hook may still read
        self._version = file_version(self._file.fileno())
        with self.reading():
            self._zip = zipfile.ZipFile(self._file)
            self._entries = self._checked_entries()
            self.manifest: dict[str, Any] = dict(json.loads(self.read(MANIFEST)))
            if self.manifest.pop("format", None) != f"edgefsl {file_format.name}":
                raise file_format.error(f"{path} is not an edgefsl {file_format.name}")
            self.version: int = self.manifest.pop("format_version")
            file_format.refuse_newer(path, self.version)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report whatever malformed content raises as damage to this file."""
        try:
            yield
        except EdgeFSLError:
            raise
        except MALFORMED as error:
            if file_version(self._file.fileno()) != self._version:
                raise self._changed() from error
            raise self._format.error(
                f"{self.path} is damaged or is not a {self._format.name} ({error}): {self._format.fix}"
            ) from error

    def member(self, name: str) -> "Member":
        with self.reading():
            return Member(self, name, self._entries[name].file_size)

    def read(self, name: str) -> bytes:
        with self.reading():
            entry = self._entries[name]
            with self._zip.open(entry) as stream:
                content = stream.read(entry.file_size)
            if len(content) != entry.file_size:
                raise ValueError(f"{name} is cut short")
            return content

    def read_array(self, name: str) -> np.ndarray:
        with self.reading():
            return parse_array(self.read(name))

    def __getstate__(self) -> tuple[Path, Format, list[int]]:
        return self._absolute_path, self._format, self._checksums()

    def __setstate__(self, state: tuple[Path, Format, list[int]]) -> None:
        path, file_format, checksums = state
        Archive.__init__(self, path, file_format)
        if self._checksums() != checksums:
            raise self._changed()

    def _checksums(self) -> list[int]:
        return [entry.CRC for entry in self._entries.values()]

    def _changed(self) -> EdgeFSLError:
        return self._format.error(f"{self.path} has changed since it was opened: open it again")

    def _checked_entries(self) -> dict[str, zipfile.ZipInfo]:
        entries = {entry.filename: entry for entry in self._zip.infolist()}
        size = self._file.seek(0, os.SEEK_END)
        if not all(0 <= entry.header_offset <= size - entry.compress_size for entry in entries.values()):
            raise ValueError("a member lies outside the file")
        if any(entry.compress_type not in COMPRESSIONS for entry in entries.values()):
            raise ValueError("a member is neither stored nor deflated")
        # A sum, because members can be made to overlap.
        unpacked = sum(entry.file_size for entry in entries.values())
        if unpacked > MAX_INFLATION * size + FREE_BYTES:
            raise ValueError(f"its {size:,} bytes would unpack to {unpacked:,}")
        if entries[MANIFEST].file_size > MAX_MANIFEST_BYTES:
            raise ValueError(f"its manifest is over {MAX_MANIFEST_BYTES:,} bytes")
        return entries


@dataclass(frozen=True)
class Member:
    """A member that stays on the disk until `bytes(member)` reads it. It pickles as those bytes."""

    archive: Archive
    name: str
    size: int

    def __bytes__(self) -> bytes:
        return self.archive.read(self.name)

    def __len__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        return bytes, (bytes(self),)


def write_archive(
    path: StrPath,
    file_format: Format,
    manifest: Mapping[str, Any],
    members: Mapping[str, bytes | Member] | Iterable[tuple[str, bytes | Member]],
) -> None:
    """Write an archive, whole or not at all. Only one of `members` is in memory at a time."""
    header = {"format": f"edgefsl {file_format.name}", "format_version": file_format.version, **manifest}
    with atomic_write(path, file_format.kind) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(header))
        for name, content in members.items() if isinstance(members, Mapping) else members:
            archive.writestr(name, bytes(content))


def inflate(packed: bytes, max_bytes: int) -> bytes:
    """Decompress a zlib stream. Raises ValueError if it is malformed, or holds more than `max_bytes`."""
    stream = zlib.decompressobj()
    try:
        content = stream.decompress(packed, max_bytes + 1)
    except zlib.error as error:
        raise ValueError(f"a compressed stream is malformed: {error}") from error
    if len(content) > max_bytes:
        raise ValueError(f"a compressed stream holds more than {max_bytes:,} bytes")
    if not stream.eof:
        raise ValueError("a compressed stream is cut short")
    return content


def array_bytes(array: np.ndarray) -> bytes:
    """An array as the content of a .npy file."""
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def parse_array(content: bytes) -> np.ndarray:
    """The numbers in a .npy file. Raises ValueError if it is malformed, or claims more than it holds."""
    stream = io.BytesIO(content)
    try:
        np.lib.format.read_magic(stream)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
    except (MemoryError, RecursionError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise ValueError("an array's header is malformed") from error  # NumPy parses it as Python
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
        raise ValueError(f"an array does not hold the {dtype} numbers of shape {shape} that it claims")
    numbers = np.frombuffer(content, dtype, offset=stream.tell())
    return numbers.reshape(shape, order="F" if is_fortran else "C").copy()

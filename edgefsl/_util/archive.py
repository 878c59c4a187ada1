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

from edgefsl._util.files import StrPath, atomic_write
from edgefsl._util.kinds import Kind, kind_of, wrong_kind
from edgefsl.errors import EdgeFSLError

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 2**26  # about 250,000 examples
# Members are written uncompressed. This leaves room for a file that another tool has zipped again.
MAX_INFLATION = 4
FREE_BYTES = 2**20  # that any file may unpack to beyond that
# The end of a member's own header gives the lengths of its name and extra field, which come before its data.
MEMBER_HEADER = struct.Struct("<26xHH")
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


class Archive:
    """An open archive. Members are read when asked for and never extracted, so no name can reach the disk.

    The file stays open, so a reader keeps one whole version while a writer replaces it. Reads share no file
    position, so threads and forked processes need no lock. An archive pickles as its path.
    """

    def __init__(self, path: StrPath, file_format: Format) -> None:
        self.path = Path(path)
        self._absolute_path = self.path.absolute()
        self._format = file_format
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor).atexit = False  # an exit hook may still read
        self._opened = os.fstat(self._descriptor)
        if kind_of(path) not in (file_format.kind, Kind.EMPTY, Kind.OTHER):
            raise file_format.error(wrong_kind(path, file_format.kind.value))
        with self.reading():
            self._entries = self._list_entries()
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
            if os.fstat(self._descriptor).st_mtime_ns != self._opened.st_mtime_ns:
                raise self._changed() from error
            raise self._format.error(
                f"{self.path} is damaged or is not a {self._format.name} ({error}): {self._format.fix}"
            ) from error

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def member(self, name: str) -> "Member":
        with self.reading():
            return Member(self, name, self._entries[name].file_size)

    def read(self, name: str) -> bytes:
        with self.reading():
            entry = self._entries[name]
            header = os.pread(self._descriptor, MEMBER_HEADER.size, entry.header_offset)
            start = entry.header_offset + len(header) + sum(MEMBER_HEADER.unpack(header))
            content = os.pread(self._descriptor, entry.compress_size, start)
            if entry.compress_type != zipfile.ZIP_STORED:
                content = inflate(content, entry.file_size, wbits=-zlib.MAX_WBITS)
            if (len(content), zlib.crc32(content)) != (entry.file_size, entry.CRC):
                raise ValueError(f"{name} fails its checksum")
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

    def _list_entries(self) -> dict[str, zipfile.ZipInfo]:
        with os.fdopen(self._descriptor, "rb", closefd=False) as stream, zipfile.ZipFile(stream) as listing:
            entries = {entry.filename: entry for entry in listing.infolist()}
        size = self._opened.st_size
        if not all(0 <= entry.header_offset <= size - entry.compress_size for entry in entries.values()):
            raise ValueError("a member lies outside the file")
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
        archive.writestr(MANIFEST, json.dumps(header, indent=1))
        for name, content in members.items() if isinstance(members, Mapping) else members:
            archive.writestr(name, bytes(content))


def inflate(packed: bytes, max_bytes: int, wbits: int = zlib.MAX_WBITS) -> bytes:
    """Decompress a zlib stream. Raises ValueError if it is malformed, or holds more than `max_bytes`."""
    stream = zlib.decompressobj(wbits)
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

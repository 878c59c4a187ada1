"""The container of bundles and saved classifiers: a zip with a versioned JSON manifest and no pickle."""

import io
import json
import threading
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edgefsl._util.files import StrPath, atomic_write
from edgefsl.errors import EdgeFSLError

MANIFEST = "manifest.json"
MAX_MEMBER_BYTES = 2**31  # the most that an ONNX file can hold


@dataclass(frozen=True)
class Format:
    """One kind of file: what users call it, its newest version, and how its faults are raised."""

    name: str
    version: int
    error: type[EdgeFSLError]
    remedy: str

    def refuse_newer(self, path: StrPath, version: int) -> None:
        if version > self.version:
            raise self.error(
                f"{path} is a {self.name} of format {version}, and this release reads up to "
                f"format {self.version}: upgrade edgefsl"
            )


def write_archive(
    path: StrPath, kind: Format, manifest: Mapping[str, Any], members: Mapping[str, bytes]
) -> None:
    header = {"format": f"edgefsl {kind.name}", "format_version": kind.version, **manifest}
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(header, indent=1))
        for name, content in members.items():
            archive.writestr(name, content)


def array_bytes(array: np.ndarray) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


class Archive:
    """An open archive. Members are read into memory and never extracted, so no name can reach the disk.

    The file stays open, so a reader keeps one whole version while a writer replaces it.
    """

    def __init__(self, path: StrPath, kind: Format) -> None:
        self.path = Path(path)
        self._kind = kind
        self._lock = threading.Lock()
        with self.reading():
            self._zip = zipfile.ZipFile(self.path)
            self.manifest: dict[str, Any] = dict(json.loads(self.read(MANIFEST)))
            if self.manifest.pop("format", None) != f"edgefsl {kind.name}":
                raise kind.error(f"{path} is not an edgefsl {kind.name}")
            kind.refuse_newer(path, self.manifest.pop("format_version"))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report whatever malformed content raises as damage to this file."""
        try:
            yield
        except EdgeFSLError:
            raise
        except (
            zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError, ValueError
        ) as error:  # fmt: skip
            raise self._kind.error(
                f"{self.path} is damaged or is not a {self._kind.name} ({error}): {self._kind.remedy}"
            ) from error

    def read(self, name: str) -> bytes:
        with self.reading(), self._lock:
            if self._zip.getinfo(name).file_size > MAX_MEMBER_BYTES:
                raise ValueError(f"{name} is over 2 GiB")
            return self._zip.read(name)

    def read_array(self, name: str) -> np.ndarray:
        with self.reading():
            return np.load(io.BytesIO(self.read(name)), allow_pickle=False)

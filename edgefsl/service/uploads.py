"""The unlabelled images that were uploaded: private files with no metadata, under a cap."""

import hashlib
import os
import re
import threading
from contextlib import suppress
from pathlib import Path

from fastapi import HTTPException

from edgefsl._util.files import atomic_write
from edgefsl.images import NamedImage
from edgefsl.images.metadata import without_metadata
from edgefsl.images.sorting import folder_label, label_folder
from edgefsl.images.sources import errors_named
from edgefsl.service import limits

FILE_NAME = re.compile(r"upload-[0-9a-f]{12}-(.*)")
MAX_NAME_BYTES = 230  # a file's name may have 255


def original_name(path: str | Path) -> str:
    """The name that an upload came with. Any other path or name stays as it is."""
    found = FILE_NAME.fullmatch(Path(path).name)
    return folder_label(found[1]) if found else str(path)


class UploadFolder:
    """It works from any thread, and touches no file that it did not name.

    Args:
        folder: Where they are kept. It is made for the first one.
        max_bytes: The most that they take on disk.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes, self._lock = folder, max_bytes, threading.Lock()
        paths = [path for path in sorted(folder.glob("upload-*")) if FILE_NAME.fullmatch(path.name)]
        for path in paths:
            with suppress(OSError):
                path.chmod(0o600)  # 0.2.0 left them open to every user
        self.sizes = {path: path.stat().st_size for path in paths}

    @property
    def disk_bytes(self) -> int:
        return sum(self.sizes.copy().values())

    def keep(self, upload: NamedImage) -> Path:
        """The file of this image under this name, which is written unless it is there."""
        with errors_named(upload.name):
            _, content = without_metadata(upload.content, limits.MAX_PIXELS)
        name = label_folder(upload.name)
        while len(os.fsencode(name)) > MAX_NAME_BYTES:
            name = name[1:]
        path = self._folder / f"upload-{hashlib.sha256(upload.content).hexdigest()[:12]}-{name}"
        with self._lock:
            if path not in self.sizes:
                if self.disk_bytes + len(content) > self._max_bytes:
                    limit = f"{self._max_bytes / limits.MEGABYTE:g} MB"
                    raise HTTPException(507, f"uploads may take {limit}: remove them, or raise --max-disk")
                with atomic_write(path, private=True) as file:
                    file.write(content)
                self.sizes[path] = len(content)
        return path

    def clear(self) -> None:
        with self._lock:
            for path in list(self.sizes):
                path.unlink(missing_ok=True)
                del self.sizes[path]

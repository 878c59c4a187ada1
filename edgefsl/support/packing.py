"""The compressed copy that is kept of each example: uncropped, at full size, and without metadata."""

import io
import math
import os
import tempfile
import threading
import weakref
import zlib
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import Image

from edgefsl._util.archive import array_bytes, inflate, parse_array
from edgefsl.images import DecodedImage
from edgefsl.images.decoding import decode, open_file
from edgefsl.images.metadata import stripped
from edgefsl.images.resize import Size

MAX_PIXELS = 2**24  # a larger image is downscaled to this
MAX_FILE_BYTES = 2**23  # a larger JPEG or PNG is encoded again
MAX_LOSSLESS_PIXELS = 2**19  # beyond this a PNG is slow to write, and downscaling hides a JPEG's artefacts
JPEG_QUALITY = 97
MAX_BYTES_IN_MEMORY = 2**24  # of the examples that one call adds


def pack(source: Any, image: DecodedImage) -> tuple[str, bytes, bool]:
    """The suffix and bytes that keep `image`, which is `source` in full; and whether they are its own."""
    scale = min(math.sqrt(MAX_PIXELS / math.prod(image.size)), 1)
    if scale == 1 and isinstance(source, str | os.PathLike | bytes) and (kept := _original(source)):
        return *kept, True
    return *_encoded(image, scale), False


def _encoded(image: DecodedImage, scale: float) -> tuple[str, bytes]:
    if image.is_high_bit_depth:
        step = math.ceil(1 / scale)
        return "npy.z", zlib.compress(array_bytes(np.asarray(image.pixels)[::step, ::step]), level=1)
    width, height = (max(int(side * scale), 1) for side in image.size)
    plain, stream = image.resized((width, height)), io.BytesIO()
    plain.info = {}
    if width * height <= MAX_LOSSLESS_PIXELS or max(width, height) >= 2**16 - 36:  # JPEG's longest side
        plain.save(stream, "PNG", compress_level=1)
        return "png", stream.getvalue()
    plain.save(stream, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return "jpg", stream.getvalue()


def unpack(suffix: str, content: bytes, size: Size, wanted: Size | None) -> Image.Image | np.ndarray:
    """The pixels that `pack` kept of an image of `size`. Raises ValueError if `content` holds more."""
    pixels = min(math.prod(size), MAX_PIXELS)
    if suffix != "npy.z":
        return decode(content, wanted, pixels).pixels
    samples = parse_array(inflate(content, 16 * pixels + 1024))  # four float32 a pixel, and a header
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.dtype.kind not in "uif" or not samples.size:
        raise ValueError(f"an array of {samples.dtype} and shape {samples.shape} is no image")
    return samples


def _original(source: Any) -> tuple[str, bytes] | None:
    """A JPEG or PNG file as it is, which loses nothing, but without its location, comments and previews."""
    with open_file(source) as file:
        content = file.read(MAX_FILE_BYTES + 1)
    return stripped(content) if len(content) <= MAX_FILE_BYTES else None


class Spool:
    """Holds new examples' bytes: the first in memory, and the rest in a nameless temporary file."""

    def __init__(self) -> None:
        self._in_memory = 0
        self._lock = threading.Lock()
        self.file: IO[bytes] | None = None

    def keep(self, content: bytes) -> "bytes | Spooled":
        with self._lock:
            if self._in_memory + len(content) <= MAX_BYTES_IN_MEMORY:
                self._in_memory += len(content)
                return content
            if self.file is None:
                self.file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self.file.close)
            offset = self.file.tell()
            self.file.write(content)
            self.file.flush()
            return Spooled(self, self.file.fileno(), offset, len(content))


@dataclass(frozen=True)
class Spooled:
    """Bytes in a spool's file. `bytes()` reads them, from any thread or forked process."""

    spool: Spool  # keeps the file open
    descriptor: int
    offset: int
    length: int

    def __bytes__(self) -> bytes:
        return os.pread(self.descriptor, self.length, self.offset)

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (bytes(self),)

"""Removing an image file's metadata, such as its GPS position, comments and previews."""

import io
import re
import struct

import numpy as np
from PIL import ExifTags, Image

from edgefsl.images.arrays import Pixels
from edgefsl.images.decoding import (
    JPEG_END,
    JPEG_FORMATS,
    MAX_PIXELS,
    decode,
    open_file,
    open_header,
    orientation,
)

JPEG_SEGMENT = re.compile(b"\xff(?P<marker>[\xc0-\xcf\xda-\xfe])(?P<length>..)", re.DOTALL)
START_OF_SCAN, FIRST_APPLICATION_MARKER = b"\xda", b"\xe0"
KEPT_JPEG_SEGMENTS = (b"JFIF", b"ICC_PROFILE", b"Adobe")  # these decide the colours
KEPT_PNG_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"iCCP", b"IDAT", b"IEND")
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PNG_ORIENTATION = re.compile(b"eXIf|Raw profile type|tiff:Orientation")  # the places that could hold one
PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


def without_metadata(content: bytes, max_pixels: int = MAX_PIXELS) -> tuple[str, bytes]:
    """The suffix and bytes of a file that holds the same pixels and colour profile, and nothing else.

    A JPEG or PNG keeps its format. Any other becomes a PNG, or a TIFF where a PNG cannot hold its pixels.
    Raises whatever `decode` does.
    """
    return stripped(content) or _encoded(decode(content, max_pixels=max_pixels).pixels)


def stripped(content: bytes) -> tuple[str, bytes] | None:
    """`without_metadata` for the files that need no decoding: a JPEG, or a PNG that has no orientation."""
    with open_file(content) as file:
        header = open_header(file)
        if header.format in JPEG_FORMATS:
            return "jpg", _bare_jpeg(content, orientation(header))
    if header.format == "PNG" and not PNG_ORIENTATION.search(content):
        return "png", _bare_png(content)
    return None


def _bare_jpeg(content: bytes, exif_orientation: int) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = exif_orientation
    body = exif.tobytes()
    segments, start = [content[:2], b"\xff\xe1" + struct.pack(">H", len(body) + 2) + body], 2
    while (found := JPEG_SEGMENT.search(content, start)) and found["marker"] != START_OF_SCAN:
        start = found.start() + 2 + int.from_bytes(found["length"], "big")
        is_metadata = found["marker"] >= FIRST_APPLICATION_MARKER
        if not is_metadata or content.startswith(KEPT_JPEG_SEGMENTS, found.end()):
            segments.append(content[found.start() : start])
    # Phones append further images, or a video, after the end marker.
    scans, end, _ = content[start:].partition(JPEG_END)
    return b"".join([*segments, scans, end])


def _bare_png(content: bytes) -> bytes:
    chunks, start = [PNG_SIGNATURE], len(PNG_SIGNATURE)
    while start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        if kind in KEPT_PNG_CHUNKS:
            chunks.append(content[start : start + length + 12])
        start = len(content) if kind == b"IEND" else start + length + 12
    return b"".join(chunks)


def _encoded(pixels: Pixels) -> tuple[str, bytes]:
    if isinstance(pixels, np.ndarray):
        import imagecodecs

        samples = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
        samples = samples[..., 0] if samples.shape[2] == 1 else samples
        if samples.dtype == np.uint16:
            return "png", bytes(imagecodecs.png_encode(samples, level=1))
        # The rest are 32-bit grey. Pillow writes those as signed or floating point.
        pixels = Image.fromarray(samples.astype(np.float32) if samples.dtype == np.uint32 else samples)
    stream, plain = io.BytesIO(), pixels.copy()  # a TIFF that was read would write its own tags again
    plain.info = {key: value for key, value in pixels.info.items() if key in ("icc_profile", "transparency")}
    if plain.mode in PNG_MODES:
        plain.save(stream, "PNG", compress_level=1)
        return "png", stream.getvalue()
    plain.save(stream, "TIFF")
    return "tif", stream.getvalue()

"""Making image files that Pillow cannot write."""

import struct
import zlib

import numpy as np

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def write_png(path, width, height, bits, colour_type, rows, extra=b""):
    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    chunks = png_chunk(b"IHDR", header) + extra + png_chunk(b"IDAT", data) + png_chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    return path


def write_16_bit_png(path, samples):
    """A 16-bit PNG of grey or RGB, with or without alpha."""
    samples = np.atleast_3d(samples).astype(">u2")
    height, width, channels = samples.shape
    return write_png(path, width, height, 16, COLOUR_TYPES[channels], [row.tobytes() for row in samples])


def write_tiff(path, samples, order="<", deflate=False, kind="u2", tags=()):
    """A grey or RGB TIFF in byte order "<" or ">"."""
    height, width, channels = samples.shape
    data = samples.astype(order + kind).tobytes()
    data = zlib.compress(data) if deflate else data
    layout = {256: width, 257: height, 258: 8 * int(kind[1]), 259: 8 if deflate else 1, 273: 8, 278: height}
    layout |= {
        262: 1 + channels // 3,
        277: channels,
        279: len(data),
        339: 1 + "uif".index(kind[0]),
        **dict(tags),
    }
    entries = [struct.pack(f"{order}HHIHH", tag, 3, 1, value, 0) for tag, value in sorted(layout.items())]
    data += b"\0" * (len(data) % 2)
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    path.write_bytes(head + data + struct.pack(f"{order}H", len(entries)) + b"".join(entries) + bytes(4))
    return path


def deepen(pixels, bits):
    return np.rint(np.asarray(pixels, float) * (2**bits - 1) / 255).astype(np.uint16)

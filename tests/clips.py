"""Real video files for tests."""

import struct

import numpy as np
import pytest
from PIL import Image

av = pytest.importorskip("av")


def write_clip(path, frames, codec="libx264", rate=25, pix_fmt="yuv420p", muxer=None, **options):
    """Encode RGB arrays. `options` are the encoder's."""
    with av.open(f"file:{path}", "w", options=muxer) as container:
        stream = container.add_stream(codec, rate, options=options, pix_fmt=pix_fmt)
        stream.height, stream.width = frames[0].shape[:2]
        stream.thread_count = 1
        for pixels in frames:
            layout = "rgb24" if pixels.ndim == 3 else pix_fmt
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), layout)))
        container.mux(stream.encode())
    return path


def set_display_matrix(path, a, b, c, d):
    """Tell players to show an MP4's pixel (x, y) at (ax + cy, bx + dy), as a phone does."""
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(content)
    return path


def pixels_of(path, size=(160, 120)):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB").resize(size))


def difference(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()

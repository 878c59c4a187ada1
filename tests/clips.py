"""Real video files and network cameras for tests."""

import io
import struct
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from receivers import serving

from edgefsl.video.sources import VideoSource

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


def slideshow(path, images):
    """The images in order, two frames each, at four frames a second."""
    frames = [pixels_of(image, (320, 240)) for image in images for _ in range(2)]
    return write_clip(path, frames, "mjpeg", 4, "yuvj420p", qmax="3")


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


@contextmanager
def network_camera(stream=True, guard=lambda handler: handler, period=0.005):
    """A camera's JPEG stream, or its current image. Its `mode` is "ok", "frozen" or "off"."""
    state = SimpleNamespace(mode="ok", requests=0)

    def jpeg():
        random = np.random.default_rng(0 if state.mode == "frozen" else None)
        Image.fromarray(random.integers(0, 255, (48, 64, 3), np.uint8)).save(file := io.BytesIO(), "JPEG")
        return file.getvalue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            if state.mode == "off":
                return self.send_error(503)
            self.send_response(200)
            self.send_header(
                "Content-Type", "multipart/x-mixed-replace; boundary=frame" if stream else "image/jpeg"
            )
            self.end_headers()
            if not stream:
                return self.wfile.write(jpeg())
            while state.mode != "off":
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(
                    image := jpeg()
                )
                self.wfile.write(head + image + b"\r\n")
                time.sleep(period)
            return None

    with serving(guard(Handler)) as state.host:
        state.source = VideoSource(f"http://{state.host}/s3cr")
        try:
            yield state
        finally:
            state.mode = "off"

"""Reading with OpenCV: USB cameras, and GStreamer pipelines such as those of a Jetson's hardware."""

import os
import sys
from collections.abc import Generator
from contextlib import closing, suppress
from itertools import count
from typing import Any

from edgefsl._util.urls import scheme_of
from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.images.resize import COARSE_MARGIN, Size
from edgefsl.video.frames import ArrayFrame, Clip, Frame

CSI_SIZE = (1920, 1080)
CSI_RATES = (30, 21, 14, 10, 5)  # frames a second; at full size an IMX219 has 21, and an IMX708 may have 14
# A hardware decoder reports no damage, so it gets only what cannot lose packets. The "t" asks for TCP.
LOSSLESS_SCHEMES = {"file": "file", "http": "http", "https": "https", "rtsp": "rtspt", "rtsps": "rtspst"}
SILENT_MILLISECONDS = 10_000


def open_camera(device: int | str, name: str, size: Size | None) -> Clip:
    """A USB camera, by its number or device file."""
    cv2 = _opencv()
    # Left to choose, JetPack's OpenCV takes GStreamer, which ignores the size and the format.
    capture = _opened(
        cv2.VideoCapture(device, cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY), name
    )
    if size:
        # USB 2 carries large frames at full rate only when they are compressed.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        given = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if given != size:
            capture.release()
            raise InputError(f"{name} has no mode of {size[0]}x{size[1]}: it offers {given[0]}x{given[1]}")
    return Clip(_frames(capture, name, live=True), live=True)


def open_csi(sensor: int, name: str, size: Size | None, side: int | None) -> Clip:
    """A Jetson's CSI camera, whose frames will be downscaled to `side`.

    Argus lists no modes to a pipeline, and gives no frame at a rate above the sensor's, so try each in turn.
    """
    width, height = size = size or CSI_SIZE
    camera = f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},height={height}"
    _gstreamer()  # its error must not pass for a refused rate
    for rate in CSI_RATES:
        with suppress(InputError):
            pipeline = f"{camera},framerate={rate}/1 ! {_scaling(size, side, live=True)}"
            return _started(open_pipeline(pipeline, name, live=True))
    raise InputError(f"{name} gives no frames of {width}x{height}: it is missing, busy or not permitted")


def open_hardware_decoder(uri: str, name: str, size: Size, side: int, *, live: bool) -> Clip:
    """A file or stream, decoded by a Jetson's hardware. Raises InputError for what must be left to PyAV."""
    if not (scheme := LOSSLESS_SCHEMES.get(scheme_of(uri) or "")):
        raise InputError(f"{name} may lose packets, which the hardware decoder would hide")
    if scheme != "file" and tuple(map(int, _opencv().__version__.split(".")[:2])) < (4, 7):
        raise InputError(f"OpenCV before 4.7 would wait for ever if {name} fell silent")
    quoted = f"{scheme}:{uri.partition(':')[2]}".replace("\\", "\\\\").replace('"', '\\"')
    decoder = f'uridecodebin uri="{quoted}" ! video/x-raw(memory:NVMM)'  # only that decoder has these caps
    pipeline = f"{decoder} ! {_scaling(size, side, live=live)}"
    return _started(open_pipeline(pipeline, name, live=live, time_limit=scheme != "file"))


def open_pipeline(pipeline: str, name: str, *, live: bool, time_limit: bool = False) -> Clip:
    """A GStreamer pipeline that ends in an appsink. With `time_limit`, silence ends the clip."""
    cv2 = _gstreamer()
    limits = [cv2.CAP_PROP_READ_TIMEOUT_MSEC, SILENT_MILLISECONDS] if time_limit else []
    return Clip(
        _frames(_opened(cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER, limits), name), name, live), live
    )


def _started(clip: Clip) -> Clip:
    """The same clip, once it has given a frame. A pipeline can open, and then fail."""
    first = next(clip.frames)

    def frames() -> Generator[Frame, None, None]:
        with closing(clip.frames):
            yield first
            yield from clip.frames

    return Clip(frames(), clip.live)


def _scaling(size: Size, side: int | None, *, live: bool) -> str:
    """The end of a pipeline, in which nvvidconv halves frames if that leaves twice `side` each way.

    Halving averages every pixel. A larger step would skip some, and frames would no longer match examples.
    """
    halves = side and min(size) >= 2 * COARSE_MARGIN * side and not any(length % 4 for length in size)
    scaled = f",width={size[0] // 2},height={size[1] // 2}" if halves else ""
    return (
        f"nvvidconv interpolation-method=1 ! video/x-raw,format=BGRx{scaled} ! videoconvert ! "
        f"video/x-raw,format=BGR ! appsink drop={str(live).lower()} max-buffers=1 sync=false"
    )


def _opencv() -> Any:
    try:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        import cv2
    except ImportError as error:
        raise EdgeFSLError(
            f"OpenCV does not load ({error}): on a Jetson use JetPack's, through a venv made with "
            '--system-site-packages; elsewhere pip install ".[camera]" in the checkout'
        ) from error
    # Its log would repeat our errors, with a pipeline's password in them. OpenCV 4.13 moved the call.
    (cv2 if hasattr(cv2, "setLogLevel") else cv2.utils.logging).setLogLevel(0)
    return cv2


def _gstreamer() -> Any:
    cv2 = _opencv()
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError("this OpenCV lacks GStreamer: on a Jetson use JetPack's, not pip's opencv-python")
    return cv2


def _opened(capture: Any, name: str) -> Any:
    if not capture.isOpened():
        raise InputError(f"cannot open {name}: it is missing, busy or not permitted")
    return capture


def _frames(capture: Any, name: str, live: bool) -> Generator[Frame, None, None]:
    milliseconds = _opencv().CAP_PROP_POS_MSEC
    try:
        for number in count():
            if (bgr := capture.read()[1]) is None:
                break
            position = None if live else capture.get(milliseconds) / 1000
            pixels = bgr[..., 2::-1] if bgr.ndim == 3 else bgr
            yield ArrayFrame(number=number, position=position, pixels=pixels)
    finally:
        capture.release()
    if not number:
        raise InputError(f"{name} gives no frames")

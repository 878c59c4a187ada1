"""Reading with OpenCV: USB cameras, and GStreamer pipelines such as those of a Jetson's hardware."""

import os
from collections.abc import Generator
from itertools import count
from typing import Any

from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.images.resize import COARSE_MARGIN, Size
from edgefsl.video.frames import ArrayFrame, Clip, Frame

CSI_SIZE = (1920, 1080)


def open_camera(device: int | str, name: str, size: Size | None) -> Clip:
    """A USB camera, by its number or device file."""
    cv2 = _opencv()
    capture = _opened(cv2.VideoCapture(device), name)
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
    """A Jetson's CSI camera, whose frames will be downscaled to `side`."""
    width, height = size = size or CSI_SIZE
    camera = f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},height={height}"
    return open_pipeline(f"{camera} ! {_scaling(size, side, live=True)}", name, live=True)


def open_hardware_decoder(uri: str, name: str, size: Size, side: int, *, live: bool) -> Clip:
    """A file or stream, decoded by a Jetson's hardware."""
    quoted = uri.replace("\\", "\\\\").replace('"', '\\"')
    decoder = f'uridecodebin uri="{quoted}" ! video/x-raw(memory:NVMM)'  # only that decoder has these caps
    return open_pipeline(f"{decoder} ! {_scaling(size, side, live=live)}", name, live=live)


def open_pipeline(pipeline: str, name: str, *, live: bool) -> Clip:
    """A GStreamer pipeline that ends in an appsink."""
    cv2 = _opencv()
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError("this OpenCV lacks GStreamer: on a Jetson use JetPack's, not pip's opencv-python")
    return Clip(_frames(_opened(cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER), name), name, live), live)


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

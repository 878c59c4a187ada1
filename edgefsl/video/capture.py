"""Opening a camera, a stream, a GStreamer pipeline or a video file with OpenCV."""

import os
import re
from dataclasses import dataclass
from typing import Any

from edgefsl.errors import EdgeFSLError, InputError

CSI_PIPELINE = (
    "nvarguscamerasrc sensor-id={} ! video/x-raw(memory:NVMM),width=1920,height=1080 ! nvvidconv ! "
    "video/x-raw,format=BGRx ! videoconvert ! video/x-raw,format=BGR ! "
    "appsink drop=true max-buffers=1 sync=false"
)


def _opencv() -> Any:
    # Their own logs would repeat our errors, with a stream's password in them.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        import cv2
    except ImportError as error:
        raise EdgeFSLError(
            f"OpenCV does not load ({error}): on a Jetson use JetPack's, through a venv made with "
            '--system-site-packages; elsewhere pip install ".[camera]" in the checkout'
        ) from error
    return cv2


@dataclass(frozen=True)
class VideoSource:
    """A camera's number or device, `csi` or `csi:N`, a URL, a GStreamer pipeline, or a video file."""

    text: str

    @property
    def is_live(self) -> bool:
        """Whether frames keep coming when nobody reads them."""
        is_file = os.path.isfile(self.text)  # noqa: PTH113 - Path raises on a pipeline too long for a name
        return not (is_file or self.text.lstrip().startswith("filesrc "))

    def open(self) -> Any:
        """An open `cv2.VideoCapture`."""
        cv2 = _opencv()
        if pipeline := self._pipeline():
            if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
                raise InputError(
                    "this OpenCV lacks GStreamer: on a Jetson use JetPack's, not pip's opencv-python"
                )
            capture = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER)
        else:
            capture = cv2.VideoCapture(int(self.text) if re.fullmatch(r"\d{1,3}", self.text) else self.text)
        if not capture.isOpened():
            cause = (
                "it is missing, busy or not permitted" if self.is_live else "it is damaged or is not a video"
            )
            raise InputError(f"cannot open {self}: {cause}")
        return capture

    def _pipeline(self) -> str | None:
        if csi := re.fullmatch(r"csi(?::(\d+))?", self.text):
            return CSI_PIPELINE.format(csi[1] or 0)
        return self.text if "!" in self.text and "appsink" in self.text else None

    def __str__(self) -> str:
        """The source without a stream's user name, password or query."""
        hidden = re.sub(r"(://)\S*@", r"\1", self.text)
        return re.sub(r"(://\S*?)\?\S*|\buser-pw=\S+", r"\1", hidden)

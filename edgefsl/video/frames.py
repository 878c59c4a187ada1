"""Frames from a source: every one of a file, and always the newest of a live one."""

import logging
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from itertools import count
from typing import Any

import numpy as np
from PIL import Image

from edgefsl.errors import InputError
from edgefsl.images import Source
from edgefsl.images.arrays import to_image
from edgefsl.video.capture import VideoSource

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 1.0
LONGEST_DAMAGE = 200  # frames of a file; OpenCV reports a damaged frame and the end alike
POSITION_MILLISECONDS, FRAME_COUNT = 0, 7  # cv2.CAP_PROP_POS_MSEC and CAP_PROP_FRAME_COUNT


@dataclass(frozen=True, eq=False)
class Frame:
    number: int  # counts dropped frames too
    pixels: np.ndarray  # (H, W, 3) RGB, or (H, W) grey
    captured: datetime  # when OpenCV handed it over
    clock: float  # the same moment on `time.perf_counter`
    position: float  # seconds into a file

    def image(self) -> Image.Image:
        return to_image(np.atleast_3d(self.pixels))

    def source(self) -> Source:
        """An array is the fastest to shrink, but a nearly black one would be refused for its range."""
        return self.pixels if self.pixels[0].max() > 1 else self.image()


def frames(source: VideoSource) -> Generator[Frame, None, None]:
    """Yield frames until a file ends. A live source is opened again whenever it goes away."""
    reader = _Reader(source)
    try:
        while frame := reader.take():
            # A file's frame was decoded ahead of need; its wait is no part of the latency.
            yield frame if reader.live else replace(frame, clock=time.perf_counter())
    finally:
        reader.stop()


def snapshots(source: VideoSource, number: int, interval: float) -> Iterator[Image.Image]:
    """Up to `number` frames, `interval` seconds apart: by the clock, or by a file's own timing."""
    # A camera's first frames are dark while its exposure settles, and the user needs a moment too.
    due, taken, first_clock = (interval if source.is_live else 0.0), 0, None
    with closing(frames(source)) as stream:
        for frame in stream:
            first_clock = first_clock or frame.clock
            elapsed = frame.clock - first_clock if source.is_live else frame.position
            if elapsed >= due:
                due, taken = elapsed + interval - 1e-6, taken + 1
                log.info("Took frame %d of %d", taken, number)
                image = frame.image()
                image.filename = f"frame {frame.number} of {frame.captured:%Y-%m-%d %H:%M:%S} UTC"  # type: ignore[attr-defined]
                yield image
            if taken == number:
                return


class _Reader:
    """Reads on its own thread, so that a camera's buffers never fill with old frames."""

    def __init__(self, source: VideoSource) -> None:
        self._source = source
        self.live = source.is_live
        self._numbers = count()
        self._waiting: Frame | None = None
        self._changed = threading.Condition()
        self._ended = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, args=[source.open()], daemon=True)
        self._thread.start()

    def take(self) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended)
            frame, self._waiting = self._waiting, None
            self._changed.notify_all()
        if frame is None and self._failure:
            raise self._failure
        return frame

    def stop(self) -> None:
        self._end()
        self._thread.join(timeout=2)  # a stalled camera must not hold up the exit

    def _end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def _run(self, capture: Any) -> None:
        try:
            while capture:
                try:
                    (self._read_live if self.live else self._read_file)(capture)
                finally:
                    capture.release()
                capture = self.live and self._reconnect()
        except Exception as error:  # raised again on the caller's thread
            self._failure = error
        finally:
            self._end()

    def _read_live(self, capture: Any) -> None:
        while not self._ended and (pixels := capture.read()[1]) is not None:
            self._offer(pixels, next(self._numbers), position=0)

    def _read_file(self, capture: Any) -> None:
        decoded, length = 0, 0
        for number in self._numbers:
            if self._ended or number > length + LONGEST_DAMAGE:
                break
            if (pixels := capture.read()[1]) is not None:
                self._offer(pixels, number, capture.get(POSITION_MILLISECONDS) / 1000)
                decoded, length = decoded + 1, number + 1
        if not decoded:
            raise InputError(f"{self._source} has no frames that can be decoded")
        if decoded < length:
            raise InputError(f"{self._source} is damaged: {length - decoded} of its frames cannot be decoded")
        if not self._ended and length < 0.9 * (stated := capture.get(FRAME_COUNT)):  # only an estimate
            log.warning("%s may be cut short: it has %d frames, and states %d", self._source, length, stated)

    def _offer(self, bgr: np.ndarray, number: int, position: float) -> None:
        rgb = bgr[..., 2::-1] if bgr.ndim == 3 else bgr
        frame = Frame(number, rgb, datetime.now(timezone.utc), time.perf_counter(), position)
        with self._changed:
            self._waiting = frame
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.live or self._ended or not self._waiting)

    def _reconnect(self) -> Any | None:
        if not self._ended:
            log.warning("Lost %s: trying again every second", self._source)
        while not self._ended:
            time.sleep(RECONNECT_SECONDS)
            with suppress(InputError):
                capture = self._source.open()
                log.info("Reconnected to %s", self._source)
                return capture
        return None

"""Reading a source on its own thread: every frame of a clip, and always the newest of a camera."""

import logging
import threading
import time
import zlib
from contextlib import closing
from typing import Literal

from edgefsl.errors import InputError
from edgefsl.video.frames import Clip, Frame
from edgefsl.video.sources import VideoSource

log = logging.getLogger(__name__)

State = Literal["starting", "ok", "dead", "frozen", "ended"]

RECONNECT_SECONDS = 1.0
DEAD_SECONDS = 5.0  # without a frame
START_SECONDS = 10.0  # without a first frame; a stream must connect, and wait for a key frame
FROZEN_SECONDS = 10.0  # of identical frames; a sensor's noise changes even a still scene
READ_AHEAD = 4  # frames of a clip; predicting them in one call is quicker


class Feed:
    """One source's frames as they come, and its health. A live source is opened again whenever it is lost.

    Args:
        source: What to read.
        name: What to call it in frames and messages.
        changed: Notified when there is something to take. Several feeds may share it.
        keep_trying: Whether a camera or stream that is absent at the start is only dead, not an error.
    """

    def __init__(
        self,
        source: VideoSource,
        name: str,
        changed: threading.Condition,
        keep_trying: bool = False,
    ) -> None:
        self.source, self.name = source, name
        self.side: int | None = None  # see `VideoSource.clips`; a change opens a camera again
        self.latest: Frame | None = None
        self.dropped = 0
        self.failure: Exception | None = None  # for the reader to raise, once it has taken every frame
        self.live = keep_trying and source.kind not in ("file", "folder")
        self._changed = changed
        self._waiting: list[Frame | None] = []
        self._stopped = threading.Event()
        self._next_number, self._due = 0, 0.0
        self._checksum: int | None = None
        self._arrived = self._moved = time.monotonic()
        self._thread = threading.Thread(target=self._run, name=f"edgefsl {name}", daemon=True)

    @property
    def state(self) -> State:
        if self.finished:
            return "dead" if self.failure else "ended"
        if self.live and time.monotonic() - self._arrived > (DEAD_SECONDS if self.latest else START_SECONDS):
            return "dead"
        if self.live and self._arrived - self._moved > FROZEN_SECONDS:
            return "frozen"
        return "ok" if self.latest or self.source.kind == "folder" else "starting"

    @property
    def healthy(self) -> bool:
        return self.state not in ("dead", "frozen")

    @property
    def ready(self) -> bool:
        """Whether `take` has something to give."""
        return bool(self._waiting)

    @property
    def finished(self) -> bool:
        return self._stopped.is_set() and not self._waiting

    def start(self) -> None:
        self._arrived = time.monotonic()
        self._thread.start()

    def take(self) -> list[Frame | None]:
        """What is waiting: a camera's newest frame, or a clip's next few. None marks the end of a clip."""
        with self._changed:
            frames, self._waiting = self._waiting, []
            self._changed.notify_all()
        for frame in frames:
            if frame and not self.live:
                frame.clock = time.perf_counter()  # it was decoded ahead of need; its wait is not latency
        return frames

    def stop(self) -> None:
        with self._changed:
            self._stopped.set()
            self._changed.notify_all()

    def join(self) -> None:
        self._thread.join(timeout=2)  # a stalled camera must not hold up the exit

    def _run(self) -> None:
        try:
            while not self._stopped.is_set():
                opened = time.monotonic()
                try:
                    self._read_source()
                except InputError:
                    if not self.live:
                        raise
                if not self.live:
                    break
                self._stopped.wait(opened + RECONNECT_SECONDS - time.monotonic())
        except Exception as error:
            self.failure = error
        finally:
            self.stop()

    def _read_source(self) -> None:
        faults = 0
        for clip in self.source.clips(self._stopped, self.side):
            # A camera that comes back for only a moment looks like a clip.
            self.live = clip.live or self.source.repeat or self._next_number > 0
            try:
                self._read_live(clip) if self.live else self._read_clip(clip)
            except InputError as error:
                if self.source.kind != "folder":
                    raise
                faults += 1
                log.warning("%s", error)
            if self._stopped.is_set():
                return
        if faults:
            raise InputError(f"{faults} of the clips in {self.name} could not be read whole")

    def _read_clip(self, clip: Clip) -> None:
        self._due = 0.0
        try:
            with closing(clip.frames):
                for frame in clip.frames:
                    if self._is_due(frame.position or 0.0) and not self._queue(frame):
                        return
        finally:
            self._queue(None)

    def _read_live(self, clip: Clip) -> None:
        first_number, side, opened = self._next_number, self.side, time.monotonic()
        with closing(clip.frames):
            for frame in clip.frames:
                pause = opened + (frame.position or 0) - time.monotonic()  # only a repeated clip has one
                if self._stopped.wait(pause) or side != self.side:
                    return
                frame.number += first_number
                frame.clock, self._next_number = time.perf_counter(), frame.number + 1
                self._note_arrival(frame)
                if self._is_due(frame.clock):
                    with self._changed:
                        self.dropped += len(self._waiting)
                        self._waiting.clear()
                        self._queue(frame)

    def _queue(self, frame: Frame | None) -> bool:
        """Wait for room, and add a frame. False if the feed was stopped first."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._waiting) < READ_AHEAD or self._stopped.is_set())
            if self._stopped.is_set():
                return False
            if frame:
                frame.source, self.latest = self.name, frame
            self._waiting.append(frame)
            self._changed.notify_all()
            return True

    def _is_due(self, seconds: float) -> bool:
        """Whether a frame at this time is one that the source's interval keeps."""
        if seconds < self._due - 1e-3:  # containers round times to a millisecond
            return False
        on_schedule = seconds < self._due + self.source.interval
        self._due = (self._due if on_schedule else seconds) + self.source.interval
        return True

    def _note_arrival(self, frame: Frame) -> None:
        self._arrived, checksum = time.monotonic(), 0
        for plane in frame.planes():
            checksum = zlib.crc32(plane[::7, ::7].tobytes(), checksum)
        if checksum != self._checksum:
            self._checksum, self._moved = checksum, self._arrived

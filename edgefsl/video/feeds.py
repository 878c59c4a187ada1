"""Reading a source on its own thread: every frame of a clip, and always the newest of a camera."""

import logging
import math
import threading
import time
import zlib
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import closing
from typing import Literal

from edgefsl.errors import InputError
from edgefsl.video.changes import SceneCounter
from edgefsl.video.frames import Clip, Frame, utc_now
from edgefsl.video.freshness import Freshness
from edgefsl.video.sources import VideoSource

log = logging.getLogger(__name__)

State = Literal["starting", "ok", "dead", "frozen", "ended"]

RECONNECT_SECONDS = 1.0
DEAD_SECONDS = 5.0  # without a frame
START_SECONDS = 10.0  # without a first frame; a stream must connect, and wait for a key frame
FROZEN_SECONDS = 10.0  # of identical frames; a sensor's noise changes even a still scene
NOISY_FRAMES = 25  # in a row that all differ, which show that a source has such noise
POLL_SECONDS = 0.25  # between looks at a silent source's state
READ_AHEAD = 8  # frames of a clip; predicting them in one call is quicker


class Feed:
    """One source's frames as they come, and its health. A live source is opened again whenever it is lost.

    Args:
        source: What to read.
        name: What to call it in frames and messages.
        changed: Notified when there is something to take. Several feeds may share it.
        keep_trying: Whether a camera or stream that is absent at the start is only dead, not an error.
        compare: Whether to tell which frames are unchanged.
    """

    def __init__(
        self,
        source: VideoSource,
        name: str | None = None,
        changed: threading.Condition | None = None,
        keep_trying: bool = False,
        compare: bool = False,
    ) -> None:
        self.source, self.name = source, name or str(source)
        self.side: int | None = None  # see `VideoSource.clips`; a change opens a camera again
        self.latest: Frame | None = None
        self.dropped = 0
        self.error: str | None = None  # why a live source was last lost, until it gives a frame again
        self.failure: Exception | None = None  # for the reader to raise, once it has taken every frame
        self.live = keep_trying and source.kind not in ("file", "folder")
        self._changed = changed or threading.Condition()
        self._waiting: list[Frame | None] = []
        self._requests: dict[Future[Frame], float] = {}  # for a frame that is taken after a time
        self._stopped = threading.Event()
        self._next_number, self._due = 0, 0.0
        self._freshness, self._scenes, self._compare = Freshness(), SceneCounter(), compare
        self._checksum: int | None = None
        self._differing = 0  # frames in a row that differed; never reset once it reaches NOISY_FRAMES
        self._arrived = self._moved = self._waiting_since = time.perf_counter()
        self._thread = threading.Thread(target=self._run, name=f"edgefsl {self.name}", daemon=True)

    @property
    def state(self) -> State:
        if self.finished:
            return "dead" if self.failure else "ended"
        silence = time.perf_counter() - self._arrived
        if self.live and silence > (DEAD_SECONDS if self.latest else START_SECONDS):
            return "dead"
        if self.live and self._arrived - self._moved > FROZEN_SECONDS:
            return "frozen"
        return "ok" if self.latest or self.source.kind == "folder" else "starting"

    @property
    def ready(self) -> bool:
        """Whether `take` has something to give."""
        return bool(self._waiting)

    @property
    def overdue(self) -> bool:
        """Whether a camera's frames have not been taken for as long as would make it dead."""
        return self.live and self.ready and time.perf_counter() - self._waiting_since > DEAD_SECONDS

    @property
    def finished(self) -> bool:
        return self._stopped.is_set() and not self._waiting

    def start(self) -> None:
        self._arrived = time.perf_counter()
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

    def frames(self) -> Generator[Frame, None, None]:
        """Start the feed, and give its frames until it ends or dies. Close the iterator to stop it."""
        self.start()
        try:
            while self.state not in ("ended", "dead"):
                with self._changed:
                    self._changed.wait_for(lambda: self.ready or self.finished, POLL_SECONDS)
                yield from filter(None, self.take())
        finally:
            self.stop()
            self.join()
        if self.failure:
            raise self.failure

    def fresh_frame(self) -> Future[Frame]:
        """The first frame that is known to be taken after this call. Cancel the future to give up."""
        future: Future[Frame] = Future()
        with self._changed:
            self._requests = {one: since for one, since in self._requests.items() if not one.cancelled()}
            self._requests[future] = time.perf_counter()
            self._changed.notify_all()
        return future

    def stop(self) -> None:
        with self._changed:
            self._stopped.set()
            self._changed.notify_all()

    def join(self) -> None:
        self._thread.join(timeout=2)  # a stalled camera must not hold up the exit

    def _run(self) -> None:
        try:
            while not self._stopped.is_set():
                opened = time.perf_counter()
                try:
                    self._read_source(opened)
                except InputError as error:
                    if not self.live:
                        raise
                    self.error = str(error)
                if not self.live:
                    break
                self._wait_to_reopen(opened)
        except Exception as error:
            self.failure, self.error = error, str(error)
        finally:
            self.stop()

    def _wait_to_reopen(self, opened: float) -> None:
        """A new request cuts the wait short, so that a camera's current image is fetched at once."""

        def is_over() -> bool:
            return self._stopped.is_set() or any(since > opened for since in self._requests.values())

        with self._changed:
            self._changed.wait_for(is_over, opened + RECONNECT_SECONDS - time.perf_counter())

    def _read_source(self, opened: float) -> None:
        faults = 0
        for clip in self.source.clips(self._stopped, self.side):
            # A camera that comes back for only a moment looks like a clip.
            self.live = clip.live or self.source.repeat or self._next_number > 0
            try:
                self._read_live(clip, opened) if self.live else self._read_clip(clip)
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
                    self._offer(frame)
                    if self._is_due(frame.position or 0.0) and not self._queue(frame):
                        return
        finally:
            self._queue(None)

    def _read_live(self, clip: Clip, opened: float) -> None:
        first_number, side, freshness = self._next_number, self.side, self._freshness
        started, worked = time.perf_counter(), time.thread_time()
        freshness.reconnect()
        with closing(clip.frames):
            for frame in clip.frames:
                pause = 0 if clip.live else started + (frame.position or 0) - time.perf_counter()
                if self._stopped.wait(pause) or side != self.side:
                    return
                frame.captured, frame.clock = utc_now(), time.perf_counter()
                before, worked = worked, time.thread_time()
                frame.taken_after = freshness.taken_after(frame.clock, worked - before, frame.position)
                if clip.on_demand and not frame.number:
                    frame.taken_after = opened
                elif clip.live and freshness.lost:  # they count as dropped, so that the gap is reported
                    first_number += freshness.lost
                    self.dropped += freshness.lost
                    self._scenes.interrupt()
                frame.number, frame.position = first_number + frame.number, None
                self._next_number = frame.number + 1
                self._note_arrival(frame)
                if self._is_repeat(clip):
                    frame.taken_after = -math.inf
                self._offer(frame)
                if self._is_due(frame.clock):
                    self._queue(frame)

    def _offer(self, frame: Frame) -> None:
        """Give a frame to the requests that came before it was taken."""
        frame.source = self.name
        with self._changed:
            for future in [one for one, since in self._requests.items() if since <= frame.taken_after]:
                del self._requests[future]
                if future.set_running_or_notify_cancel():
                    future.set_result(frame)

    def _queue(self, frame: Frame | None) -> bool:
        """Add a frame: in place of a camera's last, or once a clip has room. False if stopped first."""
        if frame and self._compare:
            self._scenes.mark(frame)
        with self._changed:
            if not self._waiting:
                self._waiting_since = time.perf_counter()
            elif self.live:
                self.dropped += len(self._waiting)
                self._waiting.clear()
            self._changed.wait_for(lambda: len(self._waiting) < READ_AHEAD or self._stopped.is_set())
            if self._stopped.is_set():
                return False
            self.latest = frame or self.latest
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
        self._arrived, self.error, checksum = frame.clock, None, 0
        for plane in frame.planes():
            checksum = zlib.crc32(plane[::7, ::7].tobytes(), checksum)
        if checksum != self._checksum:
            self._checksum, self._moved = checksum, self._arrived
            self._differing += 1
        elif self._differing < NOISY_FRAMES:
            self._differing = 0

    def _is_repeat(self, clip: Clip) -> bool:
        """Whether the last frame was an old one again. Video compression may repeat a still scene exactly."""
        keeps_noise = clip.intra_only or self.source.kind in ("camera", "csi")
        return keeps_noise and self._differing >= NOISY_FRAMES and self._moved < self._arrived

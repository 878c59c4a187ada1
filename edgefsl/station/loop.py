"""The frame loop: the frames of any number of cameras, predicted together."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from edgefsl.station import looks
from edgefsl.station.camera import Camera
from edgefsl.station.looks import Look, OnBatch
from edgefsl.station.results import Message, Result
from edgefsl.station.serving import Served
from edgefsl.video.feeds import POLL_SECONDS, Feed
from edgefsl.video.frames import Frame, Still
from edgefsl.video.sources import VideoSource

OnFrame = Callable[[Frame, str | None, float], None]  # a frame, why it is unreadable, and its latency in ms


class FrameLoop:
    """Reads its sources on a thread each, and looks at their frames on the thread that calls `run`.

    Args:
        sources: What to watch.
        events: Whether to give a result for each part. Otherwise there is one for each frame.
        keep_trying: Whether a source that fails is only dead. Otherwise its error is raised.
    """

    def __init__(self, sources: Sequence[VideoSource], events: bool, keep_trying: bool) -> None:
        self._events, self._keep_trying = events, keep_trying
        self._changed = threading.Condition()
        self._stopping = False
        self._feeds = [
            Feed(source, name, self._changed, keep_trying, compare=events)
            for source, name in zip(sources, _unique_names(sources), strict=True)
        ]
        self.cameras = [Camera(number, feed, events) for number, feed in enumerate(self._feeds)]

    def run(
        self,
        served: Callable[[], Served],
        publish: Callable[[Sequence[Message]], None],
        on_batch: OnBatch,
        on_frame: OnFrame,
    ) -> None:
        """Go on until every source has ended, or until `stop`.

        Args:
            served: Gives the classifier for the next frames.
            publish: Called with the messages of each frame, and with none a few times a second.
            on_batch: Called with the predictions of each call of the classifier.
            on_frame: Called for each frame, before its messages are published.
        """
        for feed in self._feeds:
            feed.start()
        try:
            while not (self._stopping or self._has_ended()):
                with self._changed:
                    self._changed.wait_for(self._has_work, POLL_SECONDS)
                for messages in self._step(served(), on_batch, on_frame):
                    publish(messages)
                publish(list(self._changes_of_state()))
            publish([part for camera in self.cameras for part in camera.finish()])
        finally:
            for feed in self._feeds:
                feed.stop()
            for feed in self._feeds:
                feed.join()
        for feed in self._feeds:
            if feed.failure and not (self._keep_trying or self._stopping):
                raise feed.failure

    def stop(self) -> None:
        """End `run`, after the events of the parts in view. Safe in any thread or signal handler."""
        self._stopping = True

    def _has_ended(self) -> bool:
        return all(feed.finished for feed in self._feeds)

    def _has_work(self) -> bool:
        return any(feed.ready for feed in self._feeds) or self._has_ended()

    def _step(self, served: Served, on_batch: OnBatch, on_frame: OnFrame) -> Iterator[Sequence[Message]]:
        """The messages of each frame that waits."""
        arrivals = [(camera, frame) for camera in self.cameras for frame in camera.feed.take()]
        counts = Counter(camera for camera, frame in arrivals if frame)  # a clip's frames share their time
        # The tracker predicts found objects itself, and after each frame says whether it needs the next.
        is_finding = self._events and served.fitted.finds
        for batch in ([one] for one in arrivals) if is_finding else [arrivals]:
            seen = {
                frame: camera.look_at(frame, served)
                for camera, frame in batch
                if frame and camera.wants(frame)
            }
            whole = [look for frame, look in seen.items() if not is_finding or isinstance(frame, Still)]
            looks.predict(whole, on_batch)
            done = time.perf_counter()
            for camera, frame in batch:
                if self._stopping:
                    return
                if not frame:
                    yield camera.finish()
                    continue
                look, latency = seen.get(frame), 1000 * (done - frame.clock) / counts[camera]
                on_frame(frame, look.error if look else None, latency)
                if look:
                    parts = camera.observe(frame, look)
                    yield parts if self._events else [_frame_result(camera, frame, look, latency)]

    def _changes_of_state(self) -> Iterator[Message]:
        for camera in self.cameras:
            is_fatal = camera.feed.failure and not self._keep_trying
            if not is_fatal and (notice := camera.change_of_state()):
                yield from camera.finish() if notice.state == "dead" else ()
                yield notice


def _frame_result(camera: Camera, frame: Frame, look: Look, latency_ms: float) -> Result:
    fields = {"source": camera.name, "camera": camera.number, "frame": frame, "latency_ms": latency_ms}
    return look.served.result(look.answer(frame.name), type="frame", **fields)


def _unique_names(sources: Sequence[VideoSource]) -> list[str]:
    """Streams of one host look alike once their paths are hidden, so they are numbered."""
    names = [str(source) for source in sources]
    counts = Counter(names)
    return [f"{name} ({index})" if counts[name] > 1 else name for index, name in enumerate(names, 1)]

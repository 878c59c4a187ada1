"""Station: one classifier, shared by cameras, triggers and clients, with its results sent to sinks."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial

from edgefsl._util.parallel import core_count
from edgefsl._util.text import one_line
from edgefsl.classifier import Classifier
from edgefsl.errors import InputError
from edgefsl.images import NamedImage
from edgefsl.inference.fitted import Fitted
from edgefsl.prediction import Prediction
from edgefsl.station import looks
from edgefsl.station.camera import Camera
from edgefsl.station.looks import Look, OnBatch
from edgefsl.station.loop import FrameLoop, OnFrame
from edgefsl.station.publishing import Publisher
from edgefsl.station.recipes import Recipes
from edgefsl.station.results import ClassifierNotice, Readiness, Result, Sink
from edgefsl.station.serving import ClassifierFile, Served
from edgefsl.station.trigger import Trigger
from edgefsl.station.uploads import Uploads
from edgefsl.station.views import ShownFrames, View
from edgefsl.video.frames import Frame
from edgefsl.video.sources import VideoSource

FILE_POLL_SECONDS = 0.1
TRIGGER_SECONDS = 2.0
CLOSE_SECONDS = 10.0  # the longest wait for a thread, which may be building an engine for minutes


class NoCamera(InputError):
    """The station has no camera of that number."""


class Station:
    """It works from any thread. Call `start` or `run` once, and `close` at the end.

    Args:
        classifiers: The classifier and its file, or a folder of them.
        sources: The cameras.
        events: Whether to give a result for each part. Otherwise there is one for each frame.
        keep_trying: Whether a source that fails is only dead. Otherwise `run` raises its error.
        whole_frames: Whether frames are wanted at full size, to show or to keep.
        trigger_seconds: How long a trigger waits for its frame.
    """

    def __init__(
        self,
        classifiers: ClassifierFile | Recipes,
        sources: Sequence[VideoSource] = (),
        *,
        events: bool = True,
        keep_trying: bool = True,
        whole_frames: bool = True,
        trigger_seconds: float = TRIGGER_SECONDS,
    ) -> None:
        self.recipes = classifiers if isinstance(classifiers, Recipes) else None
        self.revision = 0  # the number of changes to the classifier
        self.on_batch: OnBatch = lambda predictions: None
        # Few threads decode images, which bounds the pixels in memory.
        self.decoders = ThreadPoolExecutor(core_count(), "edgefsl decoder")
        self._classifiers, self._keep_trying, self._whole_frames = classifiers, keep_trying, whole_frames
        self._loop = FrameLoop(sources, events, keep_trying)
        self.cameras = self._loop.cameras
        self._publisher = Publisher(lambda: self.readiness, lambda: self.served.recipe)
        max_batch = self.fitted.encoder.backend.batch_size
        self._uploads = Uploads(self.decoders, self._publisher, self._count, max_batch)
        self._triggers = [Trigger(one, self._publisher, self._count, trigger_seconds) for one in self.cameras]
        self._shown = ShownFrames()
        self._threads: list[threading.Thread] = []
        self._closing = threading.Event()
        self._crash: Exception | None = None
        self._stoppage: str | None = None  # why the cameras are no longer watched

    @property
    def served(self) -> Served:
        return self._classifiers.served

    @property
    def fitted(self) -> Fitted:
        return self.served.fitted

    @property
    def waiting(self) -> int:
        """The number of clients' images that wait for the network."""
        return self._uploads.waiting

    @property
    def readiness(self) -> Readiness:
        served = self.served
        cameras = self.cameras
        if not self._keep_trying:  # such a run gives nothing before its first frame, and ends on a failure
            cameras = [one for one in cameras if one.state != "starting" and not one.feed.failure]
        reasons = tuple(filter(None, [self._stoppage, served.reason, *(one.reason for one in cameras)]))
        is_healthy = served.healthy and not self._stoppage and all(camera.healthy for camera in cameras)
        return Readiness(reasons, is_healthy or not reasons)

    def start(self, sinks: Sequence[Sink]) -> None:
        """Watch the cameras on a thread. `sinks` get each message in turn, so put the most urgent first."""
        self._open(sinks)
        self._spawn("frame loop", self._watch_to_the_end)

    def run(self, sinks: Sequence[Sink], on_frame: OnFrame = lambda *frame: None) -> None:
        """`start`, but on this thread, until every source has ended or until `stop`."""
        self._open(sinks)
        self._watch(on_frame)
        if self._crash:
            raise self._crash

    def stop(self) -> None:
        """Stop watching, after the events of the parts in view. Safe in a signal handler."""
        self._loop.stop()

    def close(self) -> None:
        """Answer what has been asked, and stop. The sinks get nothing more."""
        for trigger in self._triggers:
            trigger.close()
        self._closing.set()
        self.stop()
        for thread in self._threads:
            thread.join(CLOSE_SECONDS)
        self._uploads.close()
        self.decoders.shutdown()
        self._publisher.sinks = ()
        self._stoppage = "the station is closed"  # Modbus and MQTT outlive it, and read its readiness

    def changing(self) -> AbstractContextManager[Classifier]:
        """A draft of the classifier to change in the block. It is then fitted, saved and served."""
        return self._classifiers.changing()

    def predict(self, image: NamedImage, keep: bool = False) -> Future[Prediction]:
        """Predict a client's image on its own, in the next batch. With `keep` it is also a part's result.

        The future may raise ImageError or NotReady.
        """
        return self._uploads.submit(image, self.served, keep)

    def trigger(
        self, serial: str | None = None, camera: int = 0, number: int | None = None
    ) -> Future[Result]:
        """Judge a frame that is taken after this call. The future always gets a result, before any sink.

        Args:
            serial: The part's own name, for the log.
            camera: Counted from 0.
            number: A PLC's number for this trigger, which the result repeats.
        """
        return self._triggers[self._camera(camera).number].fire(self.served, serial, number)

    def view(self, camera: int) -> View | None:
        """A camera's newest frame, or None before its first."""
        chosen = self._camera(camera)
        if chosen.latest is None:
            return None
        frame, look = chosen.latest

        def predict() -> Prediction | None:
            current = look if look.served is self.served else Look.at(frame.query(), self.served)
            looks.predict([current], self.on_batch)
            return current.prediction and self._publisher.guard(current.prediction, current.served.recipe)

        return View(self._shown.keep(frame), frame, chosen.is_hung or bool(self._crash), predict)

    def shown(self, view_id: str) -> Frame | None:
        """The frame of a recent view."""
        return self._shown.get(view_id)

    def _camera(self, number: int) -> Camera:
        if number not in range(len(self.cameras)):
            raise NoCamera(f"there is no camera {number}: each --source is one, counted from 0")
        return self.cameras[number]

    def _count(self, predictions: list[Prediction]) -> None:
        self.on_batch(predictions)

    def _open(self, sinks: Sequence[Sink]) -> None:
        self._publisher.sinks = sinks
        self._classifiers.on_change = partial(self._announce_classifier, 1)
        self._announce_classifier(0)
        self._spawn("file follower", self._follow_files)

    def _watch(self, on_frame: OnFrame) -> None:
        self._loop.run(lambda: self.served, self._publisher.publish, self._count, on_frame)

    def _watch_to_the_end(self) -> None:
        self._watch(lambda *frame: None)
        if {camera.state for camera in self.cameras} == {"ended"} and not self._closing.is_set():
            self._stoppage = self._stoppage or "every source has ended: --loop plays a clip for ever"
            self._publisher.publish([])

    def _follow_files(self) -> None:
        while not self._closing.wait(FILE_POLL_SECONDS):
            self._classifiers.refresh()

    def _announce_classifier(self, changes: int) -> None:
        with self._publisher.lock:
            self.revision += changes
            served = self.served
            fitted = served.fitted
            for camera in self.cameras:
                camera.feed.side = None if self._whole_frames or not fitted.wanted else max(fitted.wanted)
            self._publisher.announce(
                ClassifierNotice(self.revision, served.recipe, fitted.digest, fitted.support)
            )

    def _spawn(self, name: str, work: Callable[[], None]) -> None:
        """Start a thread whose failure leaves the station not ready."""

        def run() -> None:
            try:
                work()
            except Exception as error:
                self._crash = error
                self._stoppage = f"the station has stopped: {one_line(error) or repr(error)}"
                self.stop()
                self._publisher.publish([])

        self._threads.append(threading.Thread(target=run, name=f"edgefsl {name}", daemon=True))
        self._threads[-1].start()

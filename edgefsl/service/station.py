"""Station: the running parts of the service, joined together."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, TypeVar

from fastapi import HTTPException

from edgefsl._util.parallel import core_count
from edgefsl._util.text import printable
from edgefsl.errors import ImageError, InputError
from edgefsl.images import NamedImage, Source, as_sources
from edgefsl.prediction import Prediction
from edgefsl.service.batching import Batcher
from edgefsl.service.broadcast import Broadcast
from edgefsl.service.cameras import Cameras
from edgefsl.service.delivery import Delivery
from edgefsl.service.history import History
from edgefsl.service.metrics import Metrics
from edgefsl.service.teacher import Teacher
from edgefsl.service.unlabelled import Unlabelled
from edgefsl.video.events import Event
from edgefsl.video.reloading import ClassifierFile
from edgefsl.video.sources import VideoSource
from edgefsl.video.watcher import Alarm, Watcher

Result = TypeVar("Result")

FILE_POLL_SECONDS = 0.25


class NotReady(HTTPException):
    """The classifier has too few classes to predict with."""


class Station:
    """One classifier, shared by cameras and clients. Its threads run until it is closed.

    Args:
        file: The classifier and its file.
        data_dir: Where frames and uploads are kept.
        max_disk_bytes: The most that they take together; each has half.
        sources: The cameras.
        deliveries: Where events go, besides the event stream.
        unlabelled: Images to group and ask about.
    """

    def __init__(
        self,
        file: ClassifierFile,
        data_dir: Path,
        max_disk_bytes: int,
        sources: Sequence[VideoSource] = (),
        deliveries: Sequence[Delivery] = (),
        unlabelled: Sequence[Path] = (),
    ) -> None:
        self.deliveries = deliveries
        self.broadcast = Broadcast()
        self.metrics = Metrics(self)
        self.teacher = Teacher(file, self._announce_change)
        self.history = History(data_dir, max_disk_bytes // 2)
        self.unlabelled = Unlabelled(self.teacher, unlabelled, data_dir, max_disk_bytes // 2, self.broadcast)
        self.batcher = Batcher(self._predict_batch, file.classifier.encoder.backend.batch_size)
        self._decoders = ThreadPoolExecutor(core_count(), "edgefsl decoder")

        idle = file.classifier.support.idle
        watcher = Watcher(sources, self._predict_frames, events=True, idle=idle, keep_trying=True)
        self.cameras = Cameras(watcher, self._report)
        self._closing = threading.Event()
        self._file_follower = threading.Thread(target=self._follow_file, name="edgefsl file", daemon=True)
        self._file_follower.start()

    @property
    def is_ready(self) -> bool:
        """Whether the classifier has classes enough to predict."""
        with suppress(InputError):
            self.teacher.classifier.predict([], alone=True)
            return True
        return False

    async def decode(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Run work that decodes an image. One runs on each core, which bounds the pixels in memory."""
        return await asyncio.wrap_future(self._decoders.submit(work, *arguments))

    async def predict(self, image: NamedImage) -> Prediction:
        """Predict one image on its own, in the next batch. Raises ImageError or NotReady."""
        classifier = self.teacher.classifier
        if not classifier.normal:  # inspection reads the image itself, at another size
            image = await self.decode(classifier.read, image)
        prediction = await asyncio.wrap_future(self.batcher.submit(image))
        if prediction.error:
            raise ImageError(prediction.path, prediction.error)
        return prediction

    def report_upload(self, image: NamedImage, prediction: Prediction) -> None:
        """Send and keep an event for a client's image, as for a part that a camera sees."""
        now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        record = {"type": "part", "source": "upload", "captured": now, **prediction.to_dict()}
        self._report_part(record, image, prediction)

    def close(self) -> None:
        self._closing.set()
        self._file_follower.join()
        self.cameras.close()
        self.unlabelled.close()
        self._decoders.shutdown()
        self.batcher.close()

    def _predict_batch(self, images: list[Source]) -> list[Prediction]:
        try:
            predictions = self.teacher.classifier.predict(images, alone=True, keep_going=True)
        except InputError as error:
            raise NotReady(409, str(error)) from None
        self.metrics.batches.observe(len(images))
        for prediction in predictions:
            self.metrics.predictions.labels(prediction.status).inc()
        return predictions

    def _predict_frames(self, frames: list[Source]) -> list[Prediction] | None:
        with suppress(NotReady):
            return [future.result() for future in list(map(self.batcher.submit, frames))]
        return None

    def _report(self, event: Event | Alarm) -> None:
        if isinstance(event, Alarm):
            self._send(event.to_dict())
        else:
            [frame] = as_sources([event.frame.content()])
            self._report_part(event.to_dict(), frame, event.prediction)

    def _report_part(self, record: dict[str, Any], image: NamedImage, prediction: Prediction) -> None:
        self.metrics.events.labels(printable(prediction.label or ""), prediction.status).inc()
        event_id = self.history.keep(record, image, prediction, self.teacher.support)
        self._send({**record, "id": event_id})

    def _send(self, record: dict[str, Any]) -> None:
        self.broadcast.publish(record)
        for delivery in self.deliveries:
            delivery.put(record)

    def _announce_change(self) -> None:
        self.cameras.watcher.idle = self.teacher.support.idle
        self.cameras.watcher.refresh()
        self.broadcast.publish({"type": "classifier", "revision": self.teacher.revision})

    def _follow_file(self) -> None:
        while not self._closing.wait(FILE_POLL_SECONDS):
            self.teacher.reload()

"""Predicting clients' images."""

import math
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor

from edgefsl._util.parallel import core_count
from edgefsl.errors import ImageError
from edgefsl.images import NamedImage
from edgefsl.prediction import Prediction
from edgefsl.station import looks
from edgefsl.station.batching import Batcher
from edgefsl.station.looks import Look, OnBatch
from edgefsl.station.publishing import Publisher
from edgefsl.station.serving import NotReady, Served

MAX_UPLOADS = 64  # under way at once; more wait their turn
MAX_HELD_PIXELS = 64_000_000  # while so many wait for the network, no more images are decoded


class Uploads:
    """Decodes images side by side, and predicts them in batches.

    Args:
        decoders: Where they are decoded.
        publisher: Where kept results go.
        on_batch: Called with each batch's predictions.
        max_batch: The most images in one.
    """

    def __init__(self, decoders: Executor, publisher: Publisher, on_batch: OnBatch, max_batch: int) -> None:
        self._decoders, self._publisher, self._on_batch = decoders, publisher, on_batch
        self._batcher = Batcher(self._predict_batch, max_batch)
        self._workers = ThreadPoolExecutor(MAX_UPLOADS, "edgefsl upload")
        self._decoding = threading.Semaphore(core_count())
        self._held_pixels, self._freed = 0, threading.Condition()

    @property
    def waiting(self) -> int:
        return len(self._batcher.waiting)

    def submit(self, image: NamedImage, served: Served, keep: bool) -> Future[Prediction]:
        """As for `Station.predict`."""
        return self._workers.submit(self._predict, image, served, keep)

    def close(self) -> None:
        """Answer the images that wait."""
        self._workers.shutdown()
        self._batcher.close()

    def _predict(self, image: NamedImage, served: Served, keep: bool) -> Prediction:
        if served.fitted.obstacle:
            raise NotReady(served.reason)
        prediction = self._look_at(image, served).answer(image.name)
        prediction = self._publisher.guard(prediction, served.recipe)
        if prediction.error:
            raise ImageError(image.name, prediction.error)
        if keep:
            self._publisher.publish([served.result(prediction, type="part", source="upload", upload=image)])
        return prediction

    def _look_at(self, image: NamedImage, served: Served) -> Look:
        with self._decoding:
            with self._freed:
                self._freed.wait_for(lambda: self._held_pixels < MAX_HELD_PIXELS)
            look = self._decoders.submit(Look.at, image, served).result()
            if not look.scene:
                return look
            self._hold(pixels := math.prod(look.scene.size))
        try:
            return self._batcher.submit(look).result()
        finally:
            self._hold(-pixels)

    def _hold(self, pixels: int) -> None:
        with self._freed:
            self._held_pixels += pixels
            self._freed.notify_all()

    def _predict_batch(self, batch: list[Look]) -> list[Look]:
        looks.predict(batch, self._on_batch)
        return batch

"""Judging one frame on request, as a PLC asks for."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

from edgefsl._util.text import one_line
from edgefsl.prediction import Prediction
from edgefsl.station import looks
from edgefsl.station.camera import Camera
from edgefsl.station.looks import Look, OnBatch
from edgefsl.station.publishing import Publisher
from edgefsl.station.results import Readiness, Result
from edgefsl.station.serving import Served
from edgefsl.video.frames import Frame


class Trigger:
    """One camera's triggers. They have their own thread, so they queue behind no frame and no upload.

    Args:
        camera: Where the frames come from.
        publisher: Where the results go.
        on_batch: Called with each prediction.
        timeout: How long a trigger waits for its frame, in seconds.
    """

    def __init__(self, camera: Camera, publisher: Publisher, on_batch: OnBatch, timeout: float) -> None:
        self._camera, self._publisher, self._on_batch, self._timeout = camera, publisher, on_batch, timeout
        self._worker = ThreadPoolExecutor(1, "edgefsl trigger")

    def fire(self, served: Served, serial: str | None, number: int | None) -> Future[Result]:
        """As for `Station.trigger`."""
        camera, answer = self._camera, Future[Result]()
        answer.set_running_or_notify_cancel()  # a part is logged even if its client has gone
        camera.triggered_at = time.perf_counter()
        result = partial(
            served.result,
            type="trigger",
            source=camera.name,
            camera=camera.number,
            serial=serial,
            trigger=number,
        )
        # Any other reason to be not ready may be over by the time of the frame, and `answer` checks them all.
        if reason := served.reason or (camera.state != "ok" and camera.reason):
            self._publisher.answer(answer, result(looks.fault("", Readiness((reason,)).summary)))
            return answer
        fresh, deadline = camera.feed.fresh_frame(), time.perf_counter() + self._timeout

        def settle() -> None:
            wait([fresh], deadline - time.perf_counter())
            frame = None if fresh.cancel() or fresh.result().clock > deadline else fresh.result()
            self._publisher.answer(answer, result(self._judge(frame, served), frame=frame))

        try:
            self._worker.submit(settle)
        except RuntimeError:  # a PLC goes on triggering while the station closes
            self._publisher.answer(answer, result(looks.fault("", "the station is closed")))
        return answer

    def close(self) -> None:
        """Answer the triggers that wait."""
        self._worker.shutdown()

    def _judge(self, frame: Frame | None, served: Served) -> Prediction:
        if frame is None:
            return looks.fault("", f"{self._camera.name} gave no new frame within {self._timeout:g} s")
        try:
            look = Look.at(frame.query(), served)
            looks.predict([look], self._on_batch)
            if look.scene and not look.flaw:  # the frame loop may not have seen the part arrive yet
                self._camera.clear_flaw()
        except Exception as error:  # a PLC waits for this answer, whatever has gone wrong
            return looks.fault(frame.name, one_line(error) or repr(error))
        return look.answer(frame.name)

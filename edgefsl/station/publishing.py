"""The one way out of a station: every result passes its readiness, and then goes to each sink."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from edgefsl.station.results import Message, Readiness, Result, Sink, new_id

log = logging.getLogger(__name__)


class Publisher:
    """Sends messages one at a time, from any thread.

    Args:
        readiness: Gives the station's state now.
    """

    def __init__(self, readiness: Callable[[], Readiness]) -> None:
        self.sinks: Sequence[Sink] = ()
        self.lock = threading.RLock()
        self.readiness = readiness
        self._announced: Readiness | None = None
        self._last_id = ""

    def publish(self, messages: Sequence[Message]) -> None:
        """Send any change of readiness, and then the messages."""
        with self.lock:
            readiness = self.readiness()
            if readiness != self._announced:
                self._log(readiness)
                self._announced = readiness
                self._send(readiness)
            for message in messages:
                if isinstance(message, Result) and not readiness.ready:
                    message = replace(message, prediction=readiness.guard(message.prediction))
                self._send(message)

    def announce(self, notice: Message) -> None:
        """Send a notice, and then the change of readiness that it may have caused."""
        with self.lock:
            self._send(notice)
            self.publish([])

    def answer(self, future: Future[Result], result: Result) -> None:
        """Give a trigger its result, and only then the sinks."""
        with self.lock:
            prediction = result.prediction
            readiness = self.readiness()
            if prediction.verdict is None and (prediction.error or not readiness.ready):
                # Plain classification has no verdict, but a PLC must still learn not to trust the class.
                prediction = replace(
                    prediction, verdict="fault", reason=prediction.error or readiness.summary
                )
            result = replace(result, prediction=readiness.guard(prediction), id=new_id())
            future.set_result(result)
            self._send(result)

    def _send(self, message: Message) -> None:
        if message.id < self._last_id:  # another thread's message has overtaken it
            message = replace(message, id=new_id())
        self._last_id = message.id
        for sink in self.sinks:
            sink.send(message)

    def _log(self, readiness: Readiness) -> None:
        if not readiness.ready:
            level = logging.INFO if readiness.healthy else logging.WARNING
            log.log(level, "Not ready: %s", "; ".join(readiness.reasons))
        elif self._announced:
            log.info("Ready")

"""The one way out of a station: every result passes its readiness, and then goes to each sink."""

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from edgefsl.prediction import Prediction
from edgefsl.station.results import SWITCHED, Message, Readiness, Result, Sink, new_id

log = logging.getLogger(__name__)


class Publisher:
    """Sends messages one at a time, from any thread.

    Args:
        readiness: Gives the station's state now.
        recipe: Gives the name of the recipe that is served now.
    """

    def __init__(self, readiness: Callable[[], Readiness], recipe: Callable[[], str | None]) -> None:
        self.sinks: Sequence[Sink] = ()
        self.lock = threading.RLock()
        self.readiness, self._recipe = readiness, recipe
        self._announced: Readiness | None = None
        self._last_id = ""

    def guard(self, prediction: Prediction, recipe: str | None) -> Prediction:
        """A recipe's prediction as the station gives it out now."""
        return self._for_recipe(self.readiness(), recipe).guard(prediction)

    def publish(self, messages: Sequence[Message]) -> None:
        """Send any change of readiness, and then the messages."""
        with self.lock:
            readiness = self.readiness()
            self._send_change(readiness)
            for message in messages:
                if isinstance(message, Result):
                    prediction = self._for_recipe(readiness, message.recipe).guard(message.prediction)
                    message = replace(message, prediction=prediction)
                self._send(message)

    def announce(self, notice: Message) -> None:
        """Send a notice, and then the change of readiness that it may have caused."""
        with self.lock:
            self._send(notice)
            self.publish([])

    def answer(self, future: Future[Result], result: Result) -> None:
        """Give a trigger its result, and only then the sinks."""
        with self.lock:
            prediction, station_readiness = result.prediction, self.readiness()
            readiness = self._for_recipe(station_readiness, result.recipe)
            if prediction.verdict is None and (prediction.error or not readiness.ready):
                # Plain classification has no verdict, but a PLC must still learn not to trust the class.
                reason = prediction.error or readiness.summary
                prediction = replace(prediction, verdict="fault", reason=reason)
            result = replace(result, prediction=readiness.guard(prediction), id=new_id())
            future.set_result(result)
            self._send_change(station_readiness)
            self._send(result)

    def _for_recipe(self, readiness: Readiness, recipe: str | None) -> Readiness:
        """A switch is quicker than a prediction, so the station may be ready again, for another product."""
        return SWITCHED if readiness.ready and recipe != self._recipe() else readiness

    def _send_change(self, readiness: Readiness) -> None:
        if readiness != self._announced:
            self._log(readiness)
            self._announced = readiness
            self._send(readiness)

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

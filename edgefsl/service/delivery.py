"""Sending events to receivers without ever waiting for them."""

import json
import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Protocol

log = logging.getLogger(__name__)

MAX_WAITING = 1000  # events a receiver
TIMEOUT_SECONDS = 10
RETRY_SECONDS = 1.0
FLUSH_SECONDS = 5.0  # the longest wait for a receiver at the end


class Refused(Exception):
    """The receiver will never take this event, so it must not hold up the others."""


class Receiver(Protocol):
    name: str  # safe to print

    def send(self, payload: bytes) -> None:
        """Return once the receiver has the event. Raises OSError if it is worth trying again, or Refused."""

    def close(self) -> None: ...


class Delivery:
    """Sends events in order, on its own thread, and tries each until it arrives.

    Args:
        receiver: Where they go.
        capacity: How many may wait. Beyond that the oldest are dropped, and counted in `dropped`.
    """

    def __init__(self, receiver: Receiver, capacity: int = MAX_WAITING) -> None:
        self.name = receiver.name
        self.sent = self.dropped = 0
        self._receiver, self._capacity = receiver, capacity
        self._queue: deque[bytes] = deque()
        self._sending: bytes | None = None
        self._changed = threading.Condition()
        self._closed = False
        self._fault: str | None = None
        threading.Thread(target=self._run, name=f"edgefsl {self.name}", daemon=True).start()

    @property
    def waiting(self) -> int:
        return len(self._queue) + (self._sending is not None)

    def put(self, event: dict[str, Any]) -> None:
        """Queue an event. This never blocks."""
        with self._changed:
            self._queue.append(json.dumps(event).encode())
            if self.waiting > self._capacity:
                self._queue.popleft()
                self.dropped += 1
                if self.dropped % self._capacity == 1:
                    log.warning("Too many events wait for %s: %d dropped so far", self.name, self.dropped)
            self._changed.notify_all()

    def close(self, patience: float = FLUSH_SECONDS) -> None:
        """Send what waits, for at most `patience` seconds, and count the rest as dropped."""
        with self._changed:
            self._changed.wait_for(lambda: not self.waiting, patience)
            self.dropped += self.waiting
            self._queue.clear()
            self._sending, self._closed = None, True
            self._changed.notify_all()
        level = logging.WARNING if self.dropped else logging.INFO
        log.log(level, "%s: %d events sent, %d dropped", self.name, self.sent, self.dropped)

    def _run(self) -> None:
        with closing(self._receiver):
            while payload := self._next():
                try:
                    self._receiver.send(payload)
                except Refused as error:
                    self._report(f"{self.name} refuses events, which are dropped: {error}")
                    self._settle(arrived=False)
                except OSError as error:
                    self._report(f"Cannot reach {self.name}, so events wait: {error.strerror or error}")
                    with self._changed:
                        self._changed.wait_for(lambda: self._closed, RETRY_SECONDS)
                else:
                    self._report(None)
                    self._settle(arrived=True)

    def _next(self) -> bytes | None:
        with self._changed:
            self._changed.wait_for(lambda: self.waiting or self._closed)
            if self._sending is None and self._queue:
                self._sending = self._queue.popleft()
            return self._sending

    def _settle(self, arrived: bool) -> None:
        with self._changed:
            if not self._closed:
                self.sent += arrived
                self.dropped += not arrived
                self._sending = None
                self._changed.notify_all()

    def _report(self, fault: str | None) -> None:
        """Log a fault once, and its end."""
        if fault != self._fault:
            log.warning("%s", fault) if fault else log.info("%s takes events again", self.name)
        self._fault = fault


@contextmanager
def open_deliveries(mqtt: str | None, webhook: str | None) -> Iterator[list[Delivery]]:
    """A delivery for each URL that is given. A bad URL raises InputError; a receiver that is down does not.

    Args:
        mqtt: A broker's URL, as `MqttBroker` takes it.
        webhook: An HTTP or HTTPS URL to post to.
    """
    receivers: list[Receiver] = []
    if mqtt is not None:
        from edgefsl.service.mqtt import MqttBroker

        receivers.append(MqttBroker(mqtt))
    if webhook is not None:
        from edgefsl.service.webhook import Webhook

        receivers.append(Webhook(webhook))
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Delivery(receiver))) for receiver in receivers]

"""Sending events to receivers without ever waiting for them."""

import json
import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http import HTTPStatus
from typing import Any, Protocol

from edgefsl._util.urls import public_address, request, split_url

log = logging.getLogger(__name__)

MAX_WAITING = 1000  # events for each receiver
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


class Webhook:
    """Posts each event as JSON to `url`, which is `http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]`."""

    def __init__(self, url: str) -> None:
        self._url = split_url(url, "the webhook's URL", ("http", "https")).geturl()
        self.name = public_address(url)

    def send(self, payload: bytes) -> None:
        with request("POST", self._url, TIMEOUT_SECONDS, payload) as response:
            status = response.status
        if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            raise OSError(f"it answers with status {status}")
        if status >= 300:
            raise Refused(f"it answers with status {status}")

    def close(self) -> None:
        """No connection is kept between events."""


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
        self.waiting: deque[bytes] = deque()  # the first is the one being sent
        self._changed = threading.Condition()
        self._closed = False
        self._fault: str | None = None
        threading.Thread(target=self._run, name=f"edgefsl {self.name}", daemon=True).start()

    def put(self, event: dict[str, Any]) -> None:
        """Queue an event. This never blocks."""
        with self._changed:
            self.waiting.append(json.dumps(event).encode())
            if len(self.waiting) > self._capacity:
                del self.waiting[1]
                self.dropped += 1
                if self.dropped % self._capacity == 1:
                    log.warning("Too many events wait for %s: %d dropped so far", self.name, self.dropped)
            self._changed.notify_all()

    def close(self, patience: float = FLUSH_SECONDS) -> None:
        """Send what waits, for at most `patience` seconds, and count the rest as dropped."""
        with self._changed:
            self._changed.wait_for(lambda: not self.waiting, patience)
            self.dropped += len(self.waiting)
            self._closed = True
            self._changed.notify_all()
        level = logging.WARNING if self.dropped else logging.INFO
        log.log(level, "%s: %d events sent, %d dropped", self.name, self.sent, self.dropped)

    def _run(self) -> None:
        with closing(self._receiver):
            while self._wait_for_event():
                try:
                    self._receiver.send(self.waiting[0])
                except Refused as error:
                    self._report(f"{self.name} refuses events, which are dropped: {error}")
                    self._settle(arrived=False)
                except OSError as error:
                    self._report(f"Cannot reach {self.name}, so events wait: {error.strerror or error}")
                    time.sleep(RETRY_SECONDS)
                else:
                    self._report(None)
                    self._settle(arrived=True)

    def _wait_for_event(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self.waiting or self._closed)
            return not self._closed

    def _settle(self, arrived: bool) -> None:
        with self._changed:
            if not self._closed:
                self.sent += arrived
                self.dropped += not arrived
                self.waiting.popleft()
                self._changed.notify_all()

    def _report(self, fault: str | None) -> None:
        """Log a fault once, and its end."""
        if fault != self._fault:
            message = fault or f"{self.name} takes events again"
            log.log(logging.WARNING if fault else logging.INFO, "%s", message)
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
        receivers.append(Webhook(webhook))
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Delivery(receiver))) for receiver in receivers]

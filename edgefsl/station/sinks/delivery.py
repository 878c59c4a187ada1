"""Sending the log's events to receivers, which the station never waits for."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from edgefsl.errors import InputError
from edgefsl.station.log import Log, Outbox
from edgefsl.station.sinks.receiver import Receiver, Refused
from edgefsl.station.station import Station

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0
FLUSH_SECONDS = 5.0  # the longest wait for a receiver at the end


class Delivery:
    """Sends an outbox's events in order, on its own thread, and tries each until it arrives."""

    def __init__(self, receiver: Receiver, outbox: Outbox) -> None:
        self.name, self.outbox = receiver.name, outbox
        self.sent = self.dropped = 0
        self._receiver = receiver
        self._is_closed = False
        self._fault: str | None = None
        self._thread = threading.Thread(target=self._run, name=f"edgefsl {self.name}", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Send what waits, for a few seconds at most. The rest stays in the log for the next run."""
        with self.outbox.changed:
            self.outbox.changed.wait_for(lambda: not self.outbox, FLUSH_SECONDS)
            self._is_closed = True
            self.outbox.changed.notify_all()
        self._thread.join(RETRY_SECONDS)
        waiting = len(self.outbox)
        level = logging.WARNING if self.dropped or waiting else logging.INFO
        log.log(
            level, "%s: %d events sent, %d dropped, %d waiting", self.name, self.sent, self.dropped, waiting
        )

    def _run(self) -> None:
        with closing(self._receiver):
            while not self._is_closed:
                try:
                    self._receiver.send_state()
                    if self.outbox:
                        self._send_first()
                except Exception as error:  # whatever it is, the events must go on waiting
                    cause = getattr(error, "strerror", None) or error
                    self._report(f"Cannot reach {self.name}, so events wait: {cause}")
                    self._pause(until_event=False)
                else:
                    self._pause(until_event=True)

    def _send_first(self) -> None:
        event, record = self.outbox.first()
        try:
            if record is None:
                raise Refused("the log had no room to keep them")
            self._receiver.send(record.encode())
        except Refused as error:
            self._report(f"Events for {self.name} are dropped: {error}")
            self.dropped += 1
        else:
            self._report(None)
            self.sent += 1
        self.outbox.remove(event)

    def _pause(self, until_event: bool) -> None:
        with self.outbox.changed:
            self.outbox.changed.wait_for(
                lambda: self._is_closed or (until_event and self.outbox), RETRY_SECONDS
            )

    def _report(self, fault: str | None) -> None:
        """Log a fault once, and its end."""
        if fault != self._fault:
            message = fault or f"{self.name} takes events again"
            log.log(logging.WARNING if fault else logging.INFO, "%s", message)
        self._fault = fault


@contextmanager
def open_deliveries(
    station: Station, events: Log, mqtt: str | None, webhook: str | None, home_assistant: bool = False
) -> Iterator[list[Delivery]]:
    """A delivery for each URL that is given. A bad URL raises InputError; a receiver that is down does not.

    Args:
        station: The station, whose state MQTT shows.
        events: The log that the events come from. Close it afterwards.
        mqtt: A broker's URL, as `MqttBroker` takes it.
        webhook: An HTTP or HTTPS URL to post to.
        home_assistant: Whether to publish Home Assistant's discovery messages on MQTT.
    """
    if home_assistant and mqtt is None:
        raise InputError("--home-assistant needs --mqtt")
    # An outbox is named for its option, so that events still arrive after a mistyped URL is put right.
    receivers: dict[str, Receiver] = {}
    if mqtt is not None:
        from edgefsl.station.sinks.mqtt import MqttBroker

        receivers["mqtt"] = MqttBroker(mqtt, station, home_assistant)
    if webhook is not None:
        from edgefsl.station.sinks.webhook import Webhook

        receivers["webhook"] = Webhook(webhook)
    with ExitStack() as stack:
        deliveries = (Delivery(receiver, events.outbox(option)) for option, receiver in receivers.items())
        yield [stack.enter_context(closing(delivery)) for delivery in deliveries]

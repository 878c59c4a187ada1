"""What a delivery needs of a broker or a webhook."""

from typing import Protocol

TIMEOUT_SECONDS = 10


class Refused(Exception):
    """The receiver will never take this event, so it must not hold up the others."""


class Receiver(Protocol):
    """One thread calls it. Its methods raise OSError where it is worth trying again."""

    name: str  # safe to print

    def send(self, payload: bytes) -> None:
        """Return once the receiver has the event. May raise Refused."""

    def send_state(self) -> None:
        """Tell the receiver the station's state. It is called before each event, and every second."""

    def close(self) -> None: ...

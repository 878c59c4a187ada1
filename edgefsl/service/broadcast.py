"""Passing messages from any thread to the listeners of the event stream."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from edgefsl.service import limits
from edgefsl.station.results import Message


class Broadcast:
    """A sink for many listeners. One that falls too far behind is cut off, so that it knows of the gap."""

    def __init__(self) -> None:
        self._listeners: dict[asyncio.Queue[str | None], asyncio.AbstractEventLoop] = {}

    def __len__(self) -> int:
        return len(self._listeners)

    def send(self, message: Message) -> None:
        if self._listeners:
            self.publish(message.to_dict())

    def publish(self, record: dict[str, Any]) -> None:
        """Send JSON to every listener. This never blocks."""
        self._put_in_each(json.dumps(record))

    def close(self) -> None:
        """End every listener's stream."""
        self._put_in_each(None)

    @contextmanager
    def listening(self) -> Iterator[AsyncIterator[str]]:
        """Gives the JSON of each message from now on."""
        queue: asyncio.Queue[str | None] = asyncio.Queue()

        async def messages() -> AsyncIterator[str]:
            while text := await queue.get():
                yield text

        self._listeners[queue] = asyncio.get_running_loop()
        try:
            yield messages()
        finally:
            self._listeners.pop(queue, None)

    def _put_in_each(self, text: str | None) -> None:
        for queue, loop in self._listeners.copy().items():
            with suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(self._put, queue, text)

    def _put(self, queue: asyncio.Queue[str | None], text: str | None) -> None:
        if queue.qsize() >= limits.MAX_BACKLOG:
            self._listeners.pop(queue, None)
            text = None
        queue.put_nowait(text)

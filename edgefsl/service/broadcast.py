"""Passing messages from any thread to the listeners of the event stream."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from edgefsl.service import limits

KEEP_ALIVE_SECONDS = 15


class Broadcast:
    """Server-sent events. A listener that falls too far behind is cut off, so that it knows of the gap."""

    def __init__(self) -> None:
        self._listeners: dict[asyncio.Queue[str | None], asyncio.AbstractEventLoop] = {}

    def __len__(self) -> int:
        return len(self._listeners)

    def publish(self, message: dict[str, Any]) -> None:
        """Send a message to every listener. This never blocks."""
        self._send(f"data: {json.dumps(message)}\n\n")

    def close(self) -> None:
        """End every listener's stream."""
        self._send(None)

    async def listen(self) -> AsyncIterator[str]:
        queue: asyncio.Queue[str | None] = asyncio.Queue()
        self._listeners[queue] = asyncio.get_running_loop()
        try:
            text: str | None = "retry: 1000\n\n"
            while text:
                yield text
                try:
                    text = await asyncio.wait_for(queue.get(), KEEP_ALIVE_SECONDS)
                except asyncio.TimeoutError:
                    text = ": still here\n\n"
        finally:
            self._listeners.pop(queue, None)

    def _send(self, text: str | None) -> None:
        for queue, loop in self._listeners.copy().items():
            with suppress(RuntimeError):  # the loop has just closed
                loop.call_soon_threadsafe(self._put, queue, text)

    def _put(self, queue: asyncio.Queue[str | None], text: str | None) -> None:
        if queue.qsize() >= limits.MAX_BACKLOG:
            self._listeners.pop(queue, None)
            text = None
        queue.put_nowait(text)

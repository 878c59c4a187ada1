"""The HTTP server: its socket, and its limits on connections."""

import socket
import time
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from edgefsl._util.sockets import listen_on
from edgefsl.service import limits
from edgefsl.service.access import check_exposure
from edgefsl.service.app import create_app
from edgefsl.service.outputs import Outputs
from edgefsl.service.teacher import Teacher
from edgefsl.station.station import Station

SHUTDOWN_SECONDS = 5


def listen(host: str, port: int, token: str | None) -> socket.socket:
    """Open the socket. Call it before the model loads, so that a busy port fails at once."""
    check_exposure(host, token)
    return listen_on(host, port)


class Connection(HttpToolsProtocol):
    """Uvicorn never closes a connection that sends no whole request, so silent ones could fill it up."""

    def connection_made(self, transport: Any) -> None:  # type: ignore[override]
        self.idle_since = time.monotonic()
        others = [one for one in self.connections if isinstance(one, Connection)]
        if len(others) + 1 >= limits.MAX_CONNECTIONS:
            stalled = [one for one in others if one.is_idle or one.flow.write_paused]
            # Those that have never made a request go first, so that a client's open connection stays.
            if oldest := min(stalled, key=lambda one: (one.cycle is not None, one.idle_since), default=None):
                self.connections.discard(oldest)
                oldest.transport.abort()
        super().connection_made(transport)

    def on_response_complete(self) -> None:
        self.idle_since = time.monotonic()
        super().on_response_complete()

    @property
    def is_idle(self) -> bool:
        """Whether it waits for a request's headers."""
        return self.cycle is None or self.cycle.response_complete


class Server(uvicorn.Server):
    """Serves a station until SIGINT or SIGTERM, or until `should_exit` is set."""

    def __init__(self, station: Station, teacher: Teacher, outputs: Outputs, token: str | None) -> None:
        config = uvicorn.Config(
            create_app(station, teacher, outputs, token),
            http=Connection,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            lifespan="off",
            limit_concurrency=limits.MAX_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        super().__init__(config)
        self._broadcast = outputs.broadcast

    async def on_tick(self, counter: int) -> bool:
        deadline = time.monotonic() - limits.MAX_HEADER_SECONDS
        for connection in list(self.server_state.connections):
            if isinstance(connection, Connection) and connection.is_idle and connection.idle_since < deadline:
                connection.transport.close()
        return await super().on_tick(counter)

    async def shutdown(self, *arguments: Any, **options: Any) -> None:
        self._broadcast.close()  # event streams would otherwise never finish
        await super().shutdown(*arguments, **options)

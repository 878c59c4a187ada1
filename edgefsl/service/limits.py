"""The service's limits, and the middleware that holds request bodies to them."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MEGABYTE = 1_000_000

MAX_BODY_BYTES = 32 * MEGABYTE
MAX_JSON_BYTES = 1 * MEGABYTE
MAX_BODY_SECONDS = 60
MAX_CONNECTIONS = 512
MAX_REQUESTS = 64  # with a body, in progress at once
MAX_HELD_BYTES = 256 * MEGABYTE  # of their bodies together
MAX_PIXELS = 64_000_000
MAX_FORM_FILES = 100
MAX_LABEL_LENGTH = 100
MAX_LISTENERS = 32
MAX_BACKLOG = 1000  # messages that one listener may fall behind
MAX_KEPT_EVENTS = 1000
MAX_UNLABELLED = 10_000
MAX_UNDO = 100


class LimitExceeded(HTTPException):
    """A refusal that names its limit. 503 means that the same request may succeed later."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status, detail, {"Retry-After": "1"} if status == 503 else None)


class BodyLimits:
    """ASGI middleware that reads each body whole, so that no route can be made to read more."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._bodies: dict[int, bytearray] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in ("GET", "HEAD"):
            await self._app(scope, receive, send)
            return
        body = self._bodies[id(scope)] = bytearray()
        try:
            await self._read(Request(scope, receive), body)
        except LimitExceeded as error:
            await JSONResponse({"detail": error.detail}, error.status_code, error.headers)(
                scope, receive, send
            )
        except ClientDisconnect:
            pass
        else:
            await self._app(scope, _replaying(body, receive), send)
        finally:
            del self._bodies[id(scope)]

    async def _read(self, request: Request, body: bytearray) -> None:
        if len(self._bodies) > MAX_REQUESTS:
            raise LimitExceeded(503, f"{MAX_REQUESTS} requests are in progress: try again")
        _check_length(int(request.headers.get("content-length", 0)), request.headers)
        try:
            await asyncio.wait_for(self._read_chunks(request, body), MAX_BODY_SECONDS)
        except asyncio.TimeoutError:
            raise LimitExceeded(408, f"the body took more than {MAX_BODY_SECONDS} s to arrive") from None

    async def _read_chunks(self, request: Request, body: bytearray) -> None:
        async for chunk in request.stream():
            body += chunk
            _check_length(len(body), request.headers)
            if sum(map(len, self._bodies.values())) > MAX_HELD_BYTES:
                raise LimitExceeded(503, f"{MAX_HELD_BYTES // MEGABYTE} MB of bodies are waiting: try again")


def _check_length(length: int, headers: Headers) -> None:
    # Parsed JSON takes many times its own size.
    limit = MAX_JSON_BYTES if "json" in headers.get("content-type", "").lower() else MAX_BODY_BYTES
    if length > limit:
        raise LimitExceeded(413, f"the body is over the limit of {limit / MEGABYTE:g} MB")


def _replaying(body: bytearray, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay

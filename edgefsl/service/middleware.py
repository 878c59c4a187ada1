"""What every request goes through: access, limits on its body, headers, metrics, and errors as JSON."""

import asyncio
import errno
import time

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgefsl.errors import InputError
from edgefsl.service import limits
from edgefsl.service.access import check_request
from edgefsl.service.api.common import Json
from edgefsl.service.metrics import Metrics
from edgefsl.station.log import NotKept
from edgefsl.station.serving import NotReady
from edgefsl.station.station import NoCamera

# These keep a browser from running, framing or embedding our answers on another site's behalf.
BROWSER_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
STATUSES = {NoCamera: 404, NotKept: 404, NotReady: 409, InputError: 400}  # first match


class Gate:
    """ASGI middleware. It checks access before it reads a body, and reads that whole before a route runs."""

    def __init__(self, app: ASGIApp, token: str | None, metrics: Metrics) -> None:
        self._app, self._token, self._metrics = app, token, metrics
        self._bodies: dict[int, bytearray] = {}  # of the requests in progress

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, request = time.perf_counter(), Request(scope, receive)
        unread: list[Message] = []

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(BROWSER_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
                route = getattr(scope.get("route"), "path_format", "other")  # a pattern keeps the series few
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        try:
            check_request(request, self._token)
            # A request with no body counts against no limit, so uploads cannot hold up a trigger.
            if request.method not in ("GET", "HEAD") and _has_body(request):
                body = await asyncio.wait_for(self._read_body(request), limits.MAX_BODY_SECONDS)
                unread.append({"type": "http.request", "body": body})
        except HTTPException as error:
            refusal = await error_response(request, error)
            await refusal(scope, receive, send_with_headers)
        except asyncio.TimeoutError:
            detail = f"the body took more than {limits.MAX_BODY_SECONDS} s to arrive"
            await Json({"detail": detail}, 408)(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        else:
            await self._app(scope, receive_again, send_with_headers)
        finally:
            self._bodies.pop(id(request), None)

    async def _read_body(self, request: Request) -> bytearray:
        if len(self._bodies) >= limits.MAX_REQUESTS:
            raise HTTPException(503, f"{limits.MAX_REQUESTS} requests are in progress: try again")
        _check_length(int(request.headers.get("content-length", 0)), request)
        body = self._bodies[id(request)] = bytearray()
        async for chunk in request.stream():
            body += chunk
            _check_length(len(body), request)
            if sum(map(len, self._bodies.values())) > limits.MAX_HELD_BYTES:
                megabytes = limits.MAX_HELD_BYTES // limits.MEGABYTE
                raise HTTPException(503, f"{megabytes} MB of bodies are waiting: try again")
        return body


def _has_body(request: Request) -> bool:
    return "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > 0


def _check_length(length: int, request: Request) -> None:
    is_json = "json" in request.headers.get("content-type", "").lower()  # parsed, it takes far more memory
    if length > (limit := limits.MAX_JSON_BYTES if is_json else limits.MAX_BODY_BYTES):
        raise HTTPException(413, f"the body is over the limit of {limit / limits.MEGABYTE:g} MB")


async def error_response(request: Request, error: Exception) -> Json:
    """An error's status, with one line that names its cause."""
    if isinstance(error, HTTPException):
        headers = {"Retry-After": "1"} if error.status_code == 503 else error.headers
        return Json({"detail": error.detail}, error.status_code, headers)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        hint = " (send it as application/json)" if isinstance(error.body, bytes) else ""
        return Json({"detail": f"{'.'.join(map(str, first['loc']))}: {first['msg']}{hint}"}, 422)
    if isinstance(error, OSError):
        code = 507 if error.errno in (errno.ENOSPC, errno.EDQUOT) else 500
        return Json({"detail": f"{error.filename}: {error.strerror}" if error.filename else str(error)}, code)
    code = next((code for kind, code in STATUSES.items() if isinstance(error, kind)), 500)
    return Json({"detail": str(error)}, code)

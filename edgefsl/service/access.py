"""Who may use the service: holders of the token, or with no token this machine; never another website."""

import hmac
import ipaddress
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgefsl.errors import InputError

# What keeps a browser from running, framing or embedding our answers on another site's behalf.
BROWSER_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
SESSION_SECONDS = 30 * 24 * 3600


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to listen beyond this machine without a token that a header can carry."""
    if token is None and not is_loopback(host):
        raise InputError(
            f"other machines can reach {host or 'every address'}, so it needs a token: "
            "set EDGEFSL_TOKEN, for example to the output of `openssl rand -hex 16`"
        )
    if token is not None and not re.fullmatch("[!-~]+", token):
        raise InputError("the token must be ASCII letters, digits and punctuation, with no spaces")


def start_session(response: Response, request: Request, token: str) -> None:
    """Give a browser a cookie in place of the token, since an <img> cannot send a header."""
    name, value = _session_cookie(token)
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(name, value, SESSION_SECONDS, secure=secure, httponly=True, samesite="strict")


def _session_cookie(token: str) -> tuple[str, str]:
    # Ports share their cookies, so each token has its own name for it.
    digest = hmac.new(token.encode(), b"edgefsl session", "sha256").hexdigest()
    return f"edgefsl-{digest[:8]}", digest[8:]


class AccessControl:
    """ASGI middleware that refuses a request before any of its body is read."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(BROWSER_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        host = request.headers.get("host", "")
        # Another site can point its own name at 127.0.0.1, and would then count as our origin.
        if self._token is None and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            return JSONResponse({"detail": "with no token, the Host must be localhost or 127.0.0.1"}, 403)
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "the Origin is another website"}, 403)
        if _is_page(request):
            return None
        # An <img> or a link sends no Origin.
        if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return JSONResponse({"detail": "the request comes from another website"}, 403)
        if self._token is not None and not _has_token(request, self._token):
            detail = "send the token in the header `Authorization: Bearer TOKEN`"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def _is_page(request: Request) -> bool:
    """The page's own files hold no data. Other sites may link to it, and it is what asks for the token."""
    path = request.scope["path"]
    return request.method == "GET" and (path == "/" or path.startswith("/page/"))


def _has_token(request: Request, token: str) -> bool:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return hmac.compare_digest(offered.encode(), token.encode())
    name, value = _session_cookie(token)
    return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())

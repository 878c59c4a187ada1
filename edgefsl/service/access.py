"""Who may use the service: holders of the token, or with no token this machine; never another website."""

import hmac
import ipaddress
import re

from fastapi import HTTPException, Request, Response

from edgefsl.errors import InputError

SESSION_SECONDS = 30 * 24 * 3600


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to listen beyond this machine without a token that a header can carry."""
    if token is None and not _is_loopback(host):
        raise InputError(
            f"other machines can reach {host or 'every address'}, so it needs a token: "
            "set EDGEFSL_TOKEN, for example to the output of `openssl rand -hex 16`"
        )
    if token is not None and not re.fullmatch("[!-~]+", token):
        raise InputError("the token must be ASCII letters, digits and punctuation, with no spaces")


def check_request(request: Request, token: str | None) -> None:
    """Raise HTTPException unless the request's headers show that it may be answered."""
    host, path = request.headers.get("host", ""), request.scope["path"]
    # Another site can point its own name at 127.0.0.1, and would then count as our origin.
    if token is None and not _is_loopback(_without_port(host).strip("[]")):
        raise HTTPException(403, "the Host must be localhost or 127.0.0.1, unless EDGEFSL_TOKEN is set")
    if not _is_own_origin(request, host):
        fix = "a proxy must pass on the Host with its port (nginx: `proxy_set_header Host $http_host;`)"
        raise HTTPException(403, f"the Origin is another website than the Host; {fix}")
    if request.method == "GET" and (path == "/" or path.startswith("/page/")):
        return  # the page's files hold no data; other sites may link to it, and it asks for the token
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):  # an <img> sends no Origin
        raise HTTPException(403, "the request comes from another website")
    if token is not None and not _has_token(request, token):
        detail = "send the token in the header `Authorization: Bearer TOKEN`"
        raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def start_session(response: Response, request: Request, token: str) -> None:
    """Give a browser a cookie in place of the token, since an <img> cannot send a header."""
    name, value = _session_cookie(token)
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(name, value, SESSION_SECONDS, secure=secure, httponly=True, samesite="strict")


def _session_cookie(token: str) -> tuple[str, str]:
    # A browser shares cookies among a host's ports, so the name depends on the token too.
    digest = hmac.new(token.encode(), b"edgefsl session", "sha256").hexdigest()
    return f"edgefsl-{digest[:8]}", digest[8:]


def _has_token(request: Request, token: str) -> bool:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return hmac.compare_digest(offered.encode(), token.encode())
    name, value = _session_cookie(token)
    return hmac.compare_digest(request.cookies.get(name, "").encode(), value.encode())


def _is_own_origin(request: Request, host: str) -> bool:
    if (origin := request.headers.get("origin")) is None:
        return True
    # A proxy may drop the Host's port. Then only the browser can tell, in a header that no page can set.
    is_vouched_for = request.headers.get("sec-fetch-site") == "same-origin"
    own = f"http://{host}", f"https://{host}"
    return origin in own or (is_vouched_for and _without_port(origin) in own)


def _without_port(address: str) -> str:
    return re.sub(r":\d+$", "", address)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

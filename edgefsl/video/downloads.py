"""Reading an HTTP address with httpx, which knows the digests that FFmpeg does not."""

from contextlib import ExitStack
from urllib.parse import unquote, urlsplit

import httpx

from edgefsl.errors import InputError


class Download:
    """The body at an HTTP address, as a file that can only be read onwards. Errors never repeat the address.

    Attributes:
        is_images: Whether it is a camera's current image, or its stream of them.
        needs_sha: Whether the server wants a digest of the password by another hash than MD5.
    """

    def __init__(self, url: str, name: str, timeout: float) -> None:
        self._name, self._buffer = name, b""
        self.failure: InputError | None = None  # why the body ended early
        with ExitStack() as stack:
            try:
                # Cameras sign their own certificates, and FFmpeg checks none either.
                client = httpx.Client(timeout=timeout, follow_redirects=True, trust_env=False, verify=False)
                response, challenge = _get(stack.enter_context(client), url)
            except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, NotImplementedError) as error:
                raise InputError(f"cannot open {name}: {_cause(error)}") from None
            if not response.is_success:
                status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
                raise InputError(f"cannot open {name}: it answers {status}")
            self.close = stack.pop_all().close
        kind = response.headers.get("content-type", "").lower()
        self.is_images = kind.startswith(("image/", "multipart/")) and not kind.startswith("image/gif")
        self.needs_sha = "algorithm=sha" in challenge.replace('"', "")
        self._chunks = response.iter_bytes()

    def read(self, size: int = -1) -> bytes:
        """Up to `size` bytes. PyAV calls this from C, so a failure is kept and not raised."""
        try:
            self._buffer = self._buffer or next(self._chunks, b"")
        except httpx.HTTPError as error:
            self.failure = InputError(f"cannot read {self._name}: {_cause(error)}")
        data = self._buffer if size < 0 else self._buffer[:size]
        self._buffer = self._buffer[len(data) :]
        return data


def _get(client: httpx.Client, url: str) -> tuple[httpx.Response, str]:
    """The response, and any challenge before it. A password is sent only in the form that is asked for."""
    parts = urlsplit(url)
    request = client.build_request("GET", parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl())
    response = client.send(request, stream=True)
    if response.status_code != httpx.codes.UNAUTHORIZED or parts.username is None:
        return response, ""
    response.close()
    challenge = response.headers.get("www-authenticate", "").lower()
    scheme = httpx.DigestAuth if "digest " in challenge else httpx.BasicAuth
    auth = scheme(unquote(parts.username), unquote(parts.password or ""))
    # After a redirect the digest must name the new path, but no other host may get the password.
    is_same_host = response.request.url.netloc == request.url.netloc
    return client.send(response.request if is_same_host else request, stream=True, auth=auth), challenge


def _cause(error: Exception) -> str:
    if isinstance(error, httpx.TimeoutException):
        return "it does not answer"
    if isinstance(error, httpx.NetworkError):
        return str(error).rpartition("] ")[2] or "the connection was lost"
    if isinstance(error, KeyError | NotImplementedError):
        return "it asks for a kind of digest that is not supported"
    return "it gave no whole HTTP answer" if isinstance(error, httpx.HTTPError) else "its URL is malformed"

"""Posting events over HTTP."""

from http import HTTPStatus

from edgefsl._util.urls import public_address, request, split_url
from edgefsl.service.delivery import TIMEOUT_SECONDS, Refused


class Webhook:
    """Posts each event as JSON.

    Args:
        url: `http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]`.
    """

    def __init__(self, url: str) -> None:
        self._url = split_url(url, "the webhook's URL", ("http", "https")).geturl()
        self.name = public_address(url)

    def send(self, payload: bytes) -> None:
        with request("POST", self._url, TIMEOUT_SECONDS, payload) as response:
            status = response.status
        if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            raise OSError(f"it answers with status {status}")
        if status >= 300:
            raise Refused(f"it answers with status {status}")

    def close(self) -> None:
        """No connection is kept between events."""

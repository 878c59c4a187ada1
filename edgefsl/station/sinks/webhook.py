"""Posting events to a web server."""

import ssl
from http import HTTPStatus

import httpx

from edgefsl._util.urls import public_address, split_url
from edgefsl.errors import InputError
from edgefsl.station.sinks.receiver import TIMEOUT_SECONDS, Refused


class Webhook:
    """Posts each event as JSON to `url`, which is `http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]`."""

    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(split_url(url, "the webhook's URL", ("http", "https")).geturl())
        except (httpx.InvalidURL, UnicodeError):
            raise InputError("the webhook's URL holds a character that no URL may") from None
        self.name = public_address(url)
        # With no proxy and no redirect, the URL's credentials reach only its own host.
        self._client = httpx.Client(
            headers={"Content-Type": "application/json"},
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
            verify=ssl.create_default_context(),
        )

    def send(self, payload: bytes) -> None:
        try:
            with self._client.stream("POST", self._url, content=payload) as response:  # its body is not read
                status = response.status_code
        except httpx.HTTPError as error:
            raise OSError(str(error)) from None
        if status >= 500 or status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS):
            raise OSError(f"it answers with status {status}")
        if status >= 300:
            raise Refused(f"it answers with status {status}")

    def send_state(self) -> None:
        """A webhook gets only events."""

    def close(self) -> None:
        self._client.close()

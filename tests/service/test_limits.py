import asyncio
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from PIL import Image
from receivers import wait_until
from stations import encoded, listening

from edgefsl.service import limits
from edgefsl.service.broadcast import Broadcast


def unfinished_post(client, length, sent=b""):
    """A connection that has announced a body, and sent only its start."""
    connection = HTTPConnection(client.base_url.host, client.base_url.port, timeout=60)
    connection.request("POST", "/predict", sent, {"Content-Length": str(length)})
    return closing(connection)


def test_a_long_body_is_refused_before_it_is_sent_or_as_it_comes(client, monkeypatch):
    with unfinished_post(client, limits.MAX_BODY_BYTES + 1) as connection:
        response = connection.getresponse()
        assert (response.status, b"32 MB" in response.read()) == (413, True)
    assert client.patch("/settings", json={"idle": "x" * limits.MAX_JSON_BYTES}).status_code == 413
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", 1000)
    assert client.post("/predict", content=iter([b"x" * 600] * 2)).status_code == 413


def test_a_slow_body_loses_its_place(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODY_SECONDS", 0.05)
    with unfinished_post(client, 10) as connection:
        assert connection.getresponse().status == 408


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 2), ("MAX_HELD_BYTES", 2000)])
def test_a_full_queue_refuses_and_then_recovers(client, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    image = encoded(Image.new("RGB", (8, 8)))
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(unfinished_post(client, 5000, b"x" * 1000))
        assert client.get("/health").status_code == 200
        assert client.post("/trigger").json()["detail"].startswith("there is no camera")  # it needs no place
        response = client.post("/predict", content=image)
        assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    wait_until(lambda: client.post("/predict", content=image).status_code == 200)


@pytest.mark.parametrize("path", ["/predict", "/preview", "/classes/huge/examples", "/unlabelled"])
def test_a_small_file_of_too_many_pixels_is_refused(client, path):
    response = client.post(path, content=encoded(Image.new("1", (9000, 9000))))
    assert (response.status_code, "64,000,000" in response.text) == (400, True)


def test_the_stream_takes_only_so_many_listeners(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LISTENERS", 1)
    with listening(client):
        assert client.get("/events").status_code == 503
    wait_until(lambda: not len(client.outputs.broadcast))


def test_a_listener_that_falls_behind_is_cut_off(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BACKLOG", 3)

    async def fall_behind():
        broadcast = Broadcast()
        with broadcast.listening() as messages:
            for number in range(10):
                broadcast.publish({"number": number})
            return [text async for text in messages]

    assert asyncio.run(fall_behind()) == [f'{{"number": {number}}}' for number in range(3)]


@pytest.mark.parametrize("sent", [b"", b"GET /health HTTP/1.1\r\nHost: local"])
def test_silent_connections_give_way_to_clients_and_are_closed(serve, monkeypatch, sent):
    monkeypatch.setattr(limits, "MAX_CONNECTIONS", 20)
    monkeypatch.setattr(limits, "MAX_HEADER_SECONDS", 600)
    client = serve()
    address = client.base_url.host, client.base_url.port
    with ExitStack() as stack:
        next_of = stack.enter_context(listening(client))
        for _ in range(100):
            (silent := stack.enter_context(socket.create_connection(address, 60))).sendall(sent)
        assert client.delete("/classes/glass").status_code == 200
        assert next_of("classifier")["revision"] == 1
        monkeypatch.setattr(limits, "MAX_HEADER_SECONDS", 0)
        assert silent.recv(1) == b""

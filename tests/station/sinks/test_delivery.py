import json
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler
from queue import Queue

import pytest
from receivers import make_certificate, serving

from edgefsl.errors import InputError
from edgefsl.service.delivery import Delivery, Webhook, open_deliveries


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("edgefsl.service.delivery.RETRY_SECONDS", 0.01)


def hook(requests, answer=lambda: 200):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.put(
                (self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            self.send_response(answer())
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    return Handler


def test_events_are_posted_in_order_with_the_urls_credentials():
    requests = Queue()
    with (
        serving(hook(requests)) as host,
        open_deliveries(None, f"http://me:a%2F b@{host}/in?k=é") as [delivery],
    ):
        for number in range(20):
            delivery.put({"number": number})
    assert [event["number"] for _, _, event in requests.queue] == list(range(20))
    path, headers, _ = requests.get()
    assert (path, headers["Content-Type"]) == ("/in?k=%C3%A9", "application/json")
    assert headers["Authorization"] == "Basic " + b64encode(b"me:a/ b").decode()
    assert (delivery.name, delivery.sent, delivery.dropped) == (f"http://{host}", 20, 0)


def test_a_passing_fault_is_retried_and_a_refusal_is_dropped(caplog):
    requests, statuses = Queue(), iter([503, 429, 200, 400, 307, 204])
    with (
        serving(hook(requests, statuses.__next__)) as host,
        open_deliveries(None, f"http://{host}/s3cr") as [delivery],
    ):
        for number in range(4):
            delivery.put({"number": number})
    assert [event["number"] for _, _, event in requests.queue] == [0, 0, 0, 1, 2, 3]
    assert (delivery.sent, delivery.dropped) == (2, 2)
    assert "status 400" in caplog.text
    assert "s3cr" not in caplog.text


def test_a_stalled_receiver_blocks_nothing_and_gets_the_newest_events():
    requests, released = Queue(), threading.Event()
    with serving(hook(requests, lambda: released.wait() and 200)) as host:
        delivery = Delivery(Webhook(f"http://{host}"), capacity=5)
        delivery.put({"number": 0})
        requests.get(timeout=30)
        for number in range(1, 100):
            delivery.put({"number": number})
        assert (len(delivery.waiting), delivery.dropped) == (5, 95)
        released.set()
        delivery.close(patience=30)
    assert [event["number"] for _, _, event in requests.queue] == [96, 97, 98, 99]
    assert (delivery.sent, delivery.dropped) == (5, 95)


def test_what_still_waits_at_the_end_is_counted(caplog):
    with serving(hook(Queue(), lambda: 500)) as host:
        delivery = Delivery(Webhook(f"http://{host}"))
        for number in range(3):
            delivery.put({"number": number})
        delivery.close(patience=0.05)
    assert "0 events sent, 3 dropped" in caplog.text


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    requests, certificate = Queue(), make_certificate(tmp_path)
    with serving(hook(requests), certificate) as host:
        with pytest.raises(OSError, match="certificate verify failed"):
            Webhook(f"https://{host}").send(b"1")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        Webhook(f"https://{host}").send(b"2")
    assert [event for _, _, event in requests.queue] == [2]


@pytest.mark.parametrize(
    "url", ["", "s3cr", "file:///s3cr", "http://me:s3cr/t@127.0.0.1", "http://[s3cr", "http://"]
)
def test_a_bad_url_is_refused_but_not_shown(url):
    with pytest.raises(InputError, match="must look like") as raised:
        Webhook(url)
    assert "s3cr" not in str(raised.value)

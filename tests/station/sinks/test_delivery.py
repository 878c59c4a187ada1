import json
import threading
from base64 import b64encode
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler
from queue import Queue

import pytest
from receivers import make_certificate, serving, wait_until

from edgefsl.errors import InputError
from edgefsl.station.log import Log
from edgefsl.station.results import Readiness
from edgefsl.station.sinks import delivery as module
from edgefsl.station.sinks.delivery import open_deliveries
from edgefsl.station.sinks.webhook import Webhook


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(module, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(module, "FLUSH_SECONDS", 60)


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


@contextmanager
def delivering(folder, url, count=0, max_bytes=10**8):
    """Log `count` events. Gives the delivery, their records, and the log."""
    with closing(Log(folder, max_bytes)) as log, open_deliveries(None, log, None, url) as [delivery]:
        events = [Readiness((f"reason {number}",)) for number in range(count)]
        for event in events:
            log.send(event)
        yield delivery, [event.to_dict() for event in events], log


def received(requests):
    return [event for _, _, event in requests.queue]


@pytest.mark.parametrize("max_bytes", [0, 10**8])
def test_events_are_posted_in_order_with_the_urls_credentials(tmp_path, max_bytes, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    requests = Queue()
    with (
        serving(hook(requests)) as host,
        delivering(tmp_path, f"http://me:a%2F b@{host}/in?k=é", 20, max_bytes) as (delivery, events, _),
    ):
        pass
    assert received(requests) == events
    path, headers, _ = requests.get()
    assert (path, headers["Content-Type"]) == ("/in?k=%C3%A9", "application/json")
    assert headers["Authorization"] == "Basic " + b64encode(b"me:a/ b").decode()
    assert (delivery.name, delivery.sent, delivery.dropped) == (f"http://{host}", 20, 0)


def test_a_passing_fault_is_retried_and_a_refusal_is_dropped(tmp_path, caplog):
    requests, statuses = Queue(), iter([503, 429, 200, 400, 307, 204])
    with (
        serving(hook(requests, statuses.__next__)) as host,
        delivering(tmp_path, f"http://{host}/s3cr", 4) as (delivery, events, _),
    ):
        pass
    assert received(requests) == [events[0]] * 2 + events
    assert (delivery.sent, delivery.dropped) == (2, 2)
    assert "status 400" in caplog.text
    assert "s3cr" not in caplog.text


def test_events_that_wait_at_the_end_arrive_after_a_restart_and_only_then(tmp_path, caplog, monkeypatch):
    answers, requests = iter([200] * 5), Queue()
    with monkeypatch.context() as patch, serving(hook(Queue(), lambda: next(answers, 503))) as host:
        patch.setattr(module, "FLUSH_SECONDS", 0)
        with delivering(tmp_path, f"http://{host}", 50) as (delivery, events, _):
            wait_until(lambda: delivery.sent == 5)
    assert "5 events sent, 0 dropped, 45 waiting" in caplog.text
    with closing(Log(tmp_path, 10**8)) as log:  # a run with no webhook
        log.send(Readiness())
    with serving(hook(requests)) as host:
        for count in 1, 0:
            with delivering(tmp_path, f"http://{host}", count) as (_, later, _):
                events += later
    assert received(requests) == events[5:]


def test_a_stalled_receiver_blocks_nothing_and_what_the_log_deletes_is_counted(tmp_path):
    requests, released = Queue(), threading.Event()
    with (
        serving(hook(requests, lambda: released.wait() and 200)) as host,
        delivering(tmp_path, f"http://{host}", 400, max_bytes=220_000) as (delivery, events, log),
    ):
        wait_until(lambda: log.flush() or 0 < log.disk_bytes < 100_000)
        released.set()
    assert (delivery.sent + delivery.dropped, delivery.dropped > 0) == (400, True)
    assert received(requests)[-10:] == events[-10:]


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    requests, certificate = Queue(), make_certificate(tmp_path)
    with serving(hook(requests), certificate) as host:
        with pytest.raises(OSError, match="certificate verify failed"):
            Webhook(f"https://{host}").send(b"1")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        Webhook(f"https://{host}").send(b"2")
    assert [event for _, _, event in requests.queue] == [2]


@pytest.mark.parametrize(
    "url",
    [
        "",
        "s3cr",
        "file:///s3cr",
        "http://me:s3cr/t@127.0.0.1",
        "http://[s3cr",
        "http://",
        "http://127.0.0.1/s3cr\x7f",
    ],
)
def test_a_bad_url_is_refused_but_not_shown(url):
    with pytest.raises(InputError, match="the webhook's URL") as raised:
        Webhook(url)
    assert "s3cr" not in str(raised.value)

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from receivers import LOGIN, wait_until
from stations import open_station

from edgefsl.errors import InputError
from edgefsl.station.log import Log
from edgefsl.station.results import Readiness
from edgefsl.station.sinks.delivery import open_deliveries

pytest.importorskip("paho.mqtt")

from edgefsl.station.sinks.mqtt import MqttBroker


@pytest.fixture
def station(saved, encoder, tmp_path):
    with closing(open_station(shutil.copy(saved, tmp_path / "parts.fsl"), encoder)) as opened:
        yield opened


@contextmanager
def delivering(station, folder, url):
    """Gives the delivery, and a function that logs an event and returns its record."""
    with closing(Log(folder, 10**8)) as log, open_deliveries(station, log, url, None) as [delivery]:
        yield delivery, lambda: log.send(event := Readiness()) or event.to_dict()


def logged_parts(folder):
    """Read beside the station, as the manual shows."""
    with closing(sqlite3.connect(folder / "log.sqlite")) as database:
        rows = database.execute("SELECT record FROM events WHERE json_extract(record, '$.type') = 'part'")
        return [json.loads(record) for (record,) in rows]


@pytest.mark.parametrize(
    ("url", "topic"),
    [
        ("mqtt://{login}:{broker.port}", "edgefsl/events"),
        ("mqtt://station@127.0.0.1:{broker.port}/line 1/parts", "line 1/parts"),
        ("mqtts://{login}:{broker.tls_port}/a?cafile={broker.cert}", "a"),
        (
            "mqtts://{login}:{broker.mutual_port}/a?cafile={broker.cert}&certfile={broker.cert}&keyfile={broker.key}",
            "a",
        ),
    ],
)
def test_events_reach_a_subscriber_in_order(broker, station, tmp_path, monkeypatch, url, topic):
    monkeypatch.setenv("EDGEFSL_MQTT_PASSWORD", "wrong" if "login" in url else "s3cr/t")
    with delivering(station, tmp_path, url.format(login=LOGIN, broker=broker)) as (delivery, send):
        events = [send() for _ in range(10)]
        wait_until(lambda: broker.received[topic] == events and delivery.sent == 10)
    wait_until(lambda: [one["state"] for one in broker.received[f"{topic}/state"]] == ["ready", "offline"])


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mqtt://station:s3cr3t@127.0.0.1:{broker.port}", "Not authorized"),
        ("mqtts://{login}:{broker.tls_port}", "certificate verify failed"),
        ("mqtt://{login}:{broker.tls_port}", "closed the connection"),
    ],
)
def test_a_failure_gives_its_cause_and_no_secret(broker, station, url, cause):
    with pytest.raises(OSError, match=cause) as raised:
        MqttBroker(url.format(login=LOGIN, broker=broker), station).send(b"{}")
    assert "s3cr" not in str(raised.value)


def test_events_wait_while_the_broker_is_down_and_the_state_comes_back(
    broker, station, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("edgefsl.station.sinks.delivery.RETRY_SECONDS", 0.02)
    with delivering(station, tmp_path, f"mqtt://{LOGIN}:{broker.port}/line") as (delivery, send):
        events = [send()]
        wait_until(lambda: delivery.sent)
        broker.stop()
        events += [send(), send()]
        wait_until(lambda: "Connection refused" in caplog.text)
        broker.start()
        wait_until(
            lambda: broker.received["line"][-3:] == events and delivery.sent == 3
        )  # the first may repeat
        assert broker.retained("line/state") == {"state": "ready", "ready": True, "reasons": []}
    assert f"Cannot reach mqtt://127.0.0.1:{broker.port}" in caplog.text
    assert "s3cr" not in caplog.text


@pytest.mark.parametrize("command", ["watch", "serve"])
def test_a_killed_station_goes_offline_and_delivers_after_its_restart(
    broker, saved, bundle_path, queries, tmp_path, command
):
    (incoming := tmp_path / "incoming").mkdir()
    arguments = [sys.executable, "-m", "edgefsl", command, "--support", saved, "--model", bundle_path]
    arguments += ["--backend=cpu", "--source", incoming, "--data-dir", tmp_path / "data"]
    arguments += [f"--mqtt=mqtt://{LOGIN}:{broker.port}/line", *(["--port=0"] if command == "serve" else [])]

    @contextmanager
    def killed_afterwards():
        with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as process:
            try:
                yield
            finally:
                process.kill()

    def state():
        return [one["state"] for one in broker.received["line/state"][-1:]]

    with killed_afterwards():
        wait_until(lambda: state() == ["ready"])
        broker.stop()
        shutil.copy(queries[0], incoming)
        wait_until(lambda: logged_parts(tmp_path / "data"))
    [part] = logged_parts(tmp_path / "data")
    broker.start()
    with killed_afterwards():
        wait_until(lambda: part in broker.received["line"])
    wait_until(lambda: state() == ["offline"])
    assert broker.retained("line/state")["ready"] is False


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (f"http://{LOGIN}", "must look like mqtt://"),
        (f"mqtt://{LOGIN}/parts/#", "wildcards"),
        (f"mqtt://{LOGIN}?cafile=ca.pem", "only an mqtts"),
        (f"mqtts://{LOGIN}?password=s3cr", "cafile, certfile, keyfile"),
        (f"mqtts://{LOGIN}?cafile=gone.pem", "TLS files.*No such file"),
    ],
)
def test_a_bad_url_is_refused_before_any_connection(url, message):
    with pytest.raises(InputError, match=message) as raised:
        MqttBroker(url, None)
    assert "s3cr" not in str(raised.value)

import pytest
from receivers import Mosquitto, wait_until

from edgefsl.errors import InputError
from edgefsl.service.delivery import open_deliveries

pytest.importorskip("paho.mqtt")

from edgefsl.service.mqtt import MqttBroker

LOGIN = "station:s3cr%2Ft@127.0.0.1"


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as started:
        yield started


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
def test_events_reach_a_subscriber_in_order(broker, monkeypatch, url, topic):
    monkeypatch.setenv("EDGEFSL_MQTT_PASSWORD", "wrong" if "login" in url else "s3cr/t")
    with open_deliveries(url.format(login=LOGIN, broker=broker), None) as [delivery]:
        for number in range(10):
            delivery.put({"number": number})
        assert [broker.messages.get(timeout=30) for _ in range(10)] == [
            (topic, {"number": n}) for n in range(10)
        ]
    assert (delivery.sent, delivery.dropped) == (10, 0)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mqtt://station:s3cr3t@127.0.0.1:{broker.port}", "Not authorized"),
        ("mqtts://{login}:{broker.tls_port}", "certificate verify failed"),
        ("mqtt://{login}:{broker.tls_port}", "closed the connection"),
    ],
)
def test_a_failure_gives_its_cause_and_no_secret(broker, url, cause):
    with pytest.raises(OSError, match=cause) as raised:
        MqttBroker(url.format(login=LOGIN, broker=broker)).send(b"{}")
    assert "s3cr" not in str(raised.value)


def test_events_wait_while_the_broker_is_down(broker, monkeypatch, caplog):
    monkeypatch.setattr("edgefsl.service.delivery.RETRY_SECONDS", 0.02)
    with open_deliveries(f"mqtt://{LOGIN}:{broker.port}", None) as [delivery]:
        delivery.put({"number": 0})
        wait_until(lambda: delivery.sent)
        broker.stop()
        for number in (1, 2):
            delivery.put({"number": number})
        wait_until(lambda: "Connection refused" in caplog.text)
        broker.start()
        received = []
        while 2 not in received:
            received.append(broker.messages.get(timeout=30)[1]["number"])
    assert received[-3:] == [0, 1, 2]  # a restart may repeat the first
    assert (delivery.sent, delivery.dropped) == (3, 0)
    assert f"Cannot reach mqtt://127.0.0.1:{broker.port}" in caplog.text
    assert "s3cr" not in caplog.text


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
        MqttBroker(url)
    assert "s3cr" not in str(raised.value)

"""Publishing events and the station's state to an MQTT broker."""

import json
import os
import secrets
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from urllib.parse import parse_qsl, unquote

from edgefsl._util.urls import public_address, split_url
from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.station.sinks.home_assistant import HomeAssistant
from edgefsl.station.sinks.receiver import TIMEOUT_SECONDS
from edgefsl.station.station import Station

try:
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion
    from paho.mqtt.reasoncodes import ReasonCode
except ImportError as error:
    raise EdgeFSLError('MQTT needs paho-mqtt: pip install ".[mqtt]" in the checkout') from error

DEFAULT_TOPIC = "edgefsl/events"
PORTS = {"mqtt": 1883, "mqtts": 8883}
TLS_FILES = ("cafile", "certfile", "keyfile")
OFFLINE = json.dumps({"state": "offline", "ready": False, "reasons": ["the station is not running"]})


class MqttBroker:
    """Publishes each event as JSON, at least once, and keeps the station's state in TOPIC/state.

    Args:
        url: `mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/TOPIC][?cafile=FILE&certfile=FILE&keyfile=FILE]`.
            The password may be in EDGEFSL_MQTT_PASSWORD instead.
        station: The station whose state it is.
        home_assistant: Whether to publish Home Assistant's discovery messages too.
    """

    def __init__(self, url: str, station: Station, home_assistant: bool = False) -> None:
        self._url = split_url(url, "the MQTT URL", tuple(PORTS))
        self.name = public_address(url)
        self._topic = unquote(self._url.path[1:]) or DEFAULT_TOPIC
        if set(self._topic) & set("+#\0") or "#" in url:
            raise InputError("the MQTT topic must not hold the wildcards + or #")
        files = dict(parse_qsl(self._url.query, keep_blank_values=True))
        if not files.keys() <= set(TLS_FILES if self._url.scheme == "mqtts" else ()):
            raise InputError(f"only an mqtts:// URL takes options, which are {', '.join(TLS_FILES)}")
        self._tls = _tls_context(**files) if self._url.scheme == "mqtts" else None
        self._station, self._state_topic = station, f"{self._topic}/state"
        self._home_assistant = HomeAssistant(station, self._topic) if home_assistant else None
        # With the same id, a new connection ends the old one, whose last will could otherwise come later.
        self._client_id = f"edgefsl{secrets.token_hex(8)}"
        self._client: Client | None = None
        self._answers: SimpleQueue[ReasonCode | None] = SimpleQueue()  # None when the connection ends
        self._retained: dict[str, str] = {}  # what this connection has published, by topic

    def send(self, payload: bytes) -> None:
        with self._connected() as client:
            self._publish(client, self._topic, payload)

    def send_state(self) -> None:
        with self._connected() as client:
            readiness = self._station.readiness
            state = "ready" if readiness.ready else "not ready"
            messages = self._home_assistant.messages() if self._home_assistant else {}
            messages[self._state_topic] = {
                "state": state,
                "ready": readiness.ready,
                "reasons": readiness.reasons,
            }
            for topic, message in messages.items():
                if self._retained.get(topic) != (payload := json.dumps(message)):
                    self._publish(client, topic, payload, retain=True)
                    self._retained[topic] = payload

    def close(self) -> None:
        if self._client:
            self._client.publish(self._state_topic, OFFLINE, retain=True)  # leaving politely cancels the will
            self._client.disconnect()
            self._client.loop_stop()
        self._client = None

    @contextmanager
    def _connected(self) -> Iterator[Client]:
        """The connection, which is made again after any failure."""
        try:
            if not self._answers.empty():  # it was lost while there was nothing to send
                self.close()
            yield self._client or self._connect()
        except OSError:
            self.close()
            raise

    def _publish(self, client: Client, topic: str, payload: bytes | str, retain: bool = False) -> None:
        if client.publish(topic, payload, qos=1, retain=retain).rc:
            raise OSError("the connection was lost")
        self._await_answer()

    def _connect(self) -> Client:
        # Delivery does the queueing and retrying, so that every event is counted in one place.
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, self._client_id, reconnect_on_failure=False
        )
        client.will_set(self._state_topic, OFFLINE, qos=1, retain=True)
        self._retained = {}
        answers = self._answers = SimpleQueue()
        client.on_connect = client.on_publish = lambda _client, _data, _about, reason, _: answers.put(reason)
        client.on_disconnect = lambda *_: answers.put(None)
        if self._url.username is not None:
            password = unquote(self._url.password or "") or os.environ.get("EDGEFSL_MQTT_PASSWORD")
            client.username_pw_set(unquote(self._url.username), password)
        if self._tls:
            client.tls_set_context(self._tls)
        client.connect(self._url.hostname or "", self._url.port or PORTS[self._url.scheme], TIMEOUT_SECONDS)
        client.loop_start()
        self._await_answer()
        return client

    def _await_answer(self) -> None:
        try:
            reason = self._answers.get(timeout=TIMEOUT_SECONDS)
        except Empty:
            raise OSError("the broker does not answer") from None
        if reason is None:
            raise OSError("the broker closed the connection")
        if reason.is_failure:
            raise OSError(f'the broker answers "{reason}"')


def _tls_context(cafile: str = "", certfile: str = "", keyfile: str = "") -> ssl.SSLContext:
    """A context that checks the broker's certificate and name."""
    try:
        context = ssl.create_default_context(cafile=cafile or None)
        if certfile:
            context.load_cert_chain(certfile, keyfile or None, password="")  # never prompt
    except OSError as error:
        raise InputError(f"cannot load the TLS files of the MQTT URL: {error.strerror}") from None
    return context

"""Publishing events to an MQTT broker."""

import os
import ssl
from queue import Empty, SimpleQueue
from urllib.parse import parse_qsl, unquote

from edgefsl._util.urls import public_address, split_url
from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.service.delivery import TIMEOUT_SECONDS

try:
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion
    from paho.mqtt.reasoncodes import ReasonCode
except ImportError as error:
    raise EdgeFSLError('MQTT needs paho-mqtt: pip install ".[mqtt]" in the checkout') from error

DEFAULT_TOPIC = "edgefsl/events"
PORTS = {"mqtt": 1883, "mqtts": 8883}
TLS_FILES = ("cafile", "certfile", "keyfile")


class MqttBroker:
    """Publishes each event as JSON, at least once. It connects at the first, and again after any failure.

    Args:
        url: `mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/TOPIC][?cafile=FILE&certfile=FILE&keyfile=FILE]`.
            The password may be in EDGEFSL_MQTT_PASSWORD instead.
    """

    def __init__(self, url: str) -> None:
        self._url = split_url(url, "the MQTT URL", tuple(PORTS))
        self.name = public_address(url)
        self._topic = unquote(self._url.path[1:]) or DEFAULT_TOPIC
        if set(self._topic) & set("+#\0") or "#" in url:
            raise InputError("the MQTT topic must not hold the wildcards + or #")
        files = dict(parse_qsl(self._url.query, keep_blank_values=True))
        if not files.keys() <= set(TLS_FILES if self._url.scheme == "mqtts" else ()):
            raise InputError(f"only an mqtts:// URL takes options, which are {', '.join(TLS_FILES)}")
        self._tls = _tls_context(**files) if self._url.scheme == "mqtts" else None
        self._client: Client | None = None
        self._answers: SimpleQueue[ReasonCode | None] = SimpleQueue()  # None when the connection ends

    def send(self, payload: bytes) -> None:
        try:
            if not self._answers.empty():  # the connection was lost while there was nothing to send
                self.close()
            if (self._client or self._connect()).publish(self._topic, payload, qos=1).rc:
                raise OSError("the connection was lost")
            self._await_answer()
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
        self._client = None

    def _connect(self) -> Client:
        # Delivery does the queueing and retrying, so that every event is counted in one place.
        client = self._client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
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

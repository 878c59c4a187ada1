"""Real servers on loopback: HTTP, and a Mosquitto broker."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

import pytest

LOGIN = "station:s3cr%2Ft@127.0.0.1"  # for the broker's URL


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def program(name):
    found = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    return found or pytest.skip(f"needs {name}")


def make_certificate(folder):
    """Write a self-signed cert.pem for 127.0.0.1, and its key.pem."""
    arguments = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    subprocess.run([program("openssl"), *arguments.split()], cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@contextmanager
def serving(handler, certificate=None):
    """Serve HTTP on a free port, and give its host and port."""
    quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), quiet) as server:
        server.handle_error = lambda *_: None  # a client may leave in the middle of an answer
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Mosquitto:
    """A broker that admits `station` with the password `s3cr/t`. It has a plain port and two for TLS."""

    def __init__(self, folder):
        self.folder = folder
        self.cert, self.key = make_certificate(folder)
        # Bound but not listening, these keep the ports ours while the broker is down.
        self._reservations = [socket.socket() for _ in range(3)]
        for reservation in self._reservations:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind(("127.0.0.1", 0))
        self.port, self.tls_port, self.mutual_port = (each.getsockname()[1] for each in self._reservations)
        subprocess.run(
            [program("mosquitto_passwd"), "-b", "-c", folder / "users", "station", "s3cr/t"], check=True
        )
        tls = f"cafile {self.cert}\ncertfile {self.cert}\nkeyfile {self.key}\n"
        (folder / "conf").write_text(
            f"user root\npassword_file {folder}/users\npersistence true\npersistence_location {folder}/\n"
            f"listener {self.port} 127.0.0.1\n"
            f"listener {self.tls_port} 127.0.0.1\n{tls}"
            f"listener {self.mutual_port} 127.0.0.1\n{tls}require_certificate true\n"
        )

    def start(self):
        command = [program("mosquitto"), "-c", self.folder / "conf"]
        with (log := self.folder / "log").open("w") as stream:
            self._process = subprocess.Popen(command, stderr=stream)
        wait_until(lambda: " running" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def retained(self, topic):
        """What a client that subscribes now gets first."""
        subscribe = pytest.importorskip("paho.mqtt.subscribe")
        login = {"username": "station", "password": "s3cr/t"}
        message = subscribe.simple(topic, hostname="127.0.0.1", port=self.port, auth=login)
        assert message.retain
        return json.loads(message.payload)

    def __enter__(self):
        """Start, with a subscriber whose session outlasts a restart. `received` has its JSON by topic."""
        mqtt = pytest.importorskip("paho.mqtt.client")
        self.start()
        self.received, subscribed = defaultdict(list), threading.Event()
        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "test", clean_session=False)
        client.on_message = lambda _, __, message: self.received[message.topic].append(
            json.loads(message.payload)
        )
        client.on_subscribe = lambda *_: subscribed.set()
        client.username_pw_set("station", "s3cr/t")
        client.reconnect_delay_set(0.05, 0.05)
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        wait_until(subscribed.is_set)
        return self

    def __exit__(self, *exception):
        self._client.disconnect()
        self._client.loop_stop()
        self.stop()
        for reservation in self._reservations:
            reservation.close()

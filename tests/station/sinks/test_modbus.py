"""The addresses and codes here are those of the manual, not the source's names for them."""

import shutil
import socket
import struct
from concurrent.futures import Future
from contextlib import ExitStack, closing

import pytest
from cells import Plc, choose, framed, write_recipes
from parts import plate, scratched
from receivers import wait_until
from results import result
from stations import Camera, open_station, running

from edgefsl.errors import InputError
from edgefsl.station.results import GapNotice, Readiness

pytest.importorskip("pymodbus")

from edgefsl.station.sinks.modbus import MAX_CONNECTIONS, Modbus

TRIGGER, CAMERA, RECIPE, READY, HEARTBEAT, CURRENT_RECIPE, ECHO, VERDICT = range(8)
ANSWER, PARTS = slice(6, 11), slice(11, 17)
PASS, FAIL, FAULT, CLASSIFIED = 1, 2, 3, 4
READ_READY = struct.pack(">HHHBBHH", 1, 0, 6, 1, 3, READY, 1)


@pytest.fixture(scope="module")
def recipes(tmp_path_factory, encoder, saved):
    return write_recipes(tmp_path_factory.mktemp("recipes"), encoder, saved)


@pytest.fixture
def cell(recipes, encoder, tmp_path):
    camera = Camera().show(framed(plate(3)))
    with running(tmp_path / "parts.fsl", encoder, sources=[camera], recipes=recipes, modbus=0) as client:
        client.camera, client.plc = camera, Plc(client.outputs.modbus.port)
        choose(client, "1-plates")
        yield client


@pytest.fixture
def station(saved, encoder, tmp_path):
    """One that is ready, and has no camera."""
    with closing(open_station(shutil.copy(saved, tmp_path / "parts.fsl"), encoder)) as opened:
        yield opened


@pytest.fixture
def modbus(station):
    with closing(Modbus(station, 0)) as opened:
        yield opened


def answer_to(plc, number):
    wait_until(lambda: plc.read()[ECHO] == number)
    return plc.read()[ANSWER]


def is_answered(port, source, request=READ_READY):
    with socket.create_connection(("127.0.0.1", port), 30, (source, 0)) as connection:
        try:
            connection.sendall(request)
            return connection.recv(100).endswith(b"\x03\x02\x00\x01")
        except ConnectionError:
            return False


def test_a_plc_triggers_and_reads_each_parts_verdict(cell):
    assert cell.plc.read()[ANSWER] == [0] * 5
    cell.plc.write(TRIGGER, 1)
    assert answer_to(cell.plc, 1) == [1, PASS, 1, 0, 1]
    cell.camera.show(framed(scratched(3)))
    cell.plc.write(TRIGGER, 65535)
    assert answer_to(cell.plc, 65535) == [65535, FAIL, 0, 0, 2]

    cell.camera.show(framed(plate(3)))
    assert cell.post("/trigger").json()["verdict"] == "pass"  # which is not the PLC's part
    assert cell.plc.read("-t", 3, "-a", 247)[ANSWER] == [65535, FAIL, 0, 0, 2]  # as input registers
    logged = cell.get("/results?type=trigger").json()["results"]
    assert [(one["trigger"], one["verdict"]) for one in logged] == [
        (None, "pass"),
        (65535, "fail"),
        (1, "pass"),
    ]

    cell.plc.write(TRIGGER, 3, 9)  # there is no camera 9
    assert answer_to(cell.plc, 3) == [3, FAULT, 0, 0, 3]
    beat = cell.plc.read()[HEARTBEAT]
    wait_until(lambda: cell.plc.read()[HEARTBEAT] != beat)


def test_no_earlier_pass_can_be_read_as_this_parts(station, modbus, monkeypatch):
    plc, answers, passed = Plc(modbus.port), [], result(station.fitted.support, count=2)
    monkeypatch.setattr(station, "trigger", lambda **_: answers.append(Future()) or answers[-1])
    plc.write(TRIGGER, 7)
    answers[0].set_result(passed)
    assert plc.read()[ANSWER] == [7, PASS, 2, 2, 1]
    for _ in range(2):  # a PLC that restarts may use the same number again
        plc.write(TRIGGER, 7)
        assert plc.read()[ANSWER] == [0, 0, 0, 0, 1]
    answers[1].set_result(passed)  # too late
    assert plc.read()[ANSWER] == [0, 0, 0, 0, 1]
    answers[2].set_result(passed)
    assert plc.read()[ANSWER] == [7, PASS, 2, 2, 2]
    modbus.send(Readiness(("the lens is covered",)))
    modbus.send(Readiness())
    assert plc.read()[ANSWER] == [7, FAULT, 0, 0, 2]
    plc.write(TRIGGER, 0)
    assert (plc.read()[ANSWER], len(answers)) == ([0, 0, 0, 0, 2], 3)


def test_untriggered_parts_have_their_own_registers(station, modbus):
    plc, support = Plc(modbus.port), station.fitted.support
    modbus.send(result(support, "fail", None))
    modbus.send(result(support, "pass", "metal", camera=1, count=3))
    modbus.send(result(support, "fail", camera=None))  # an upload
    assert plc.read()[6:] == [0, 0, 0, 0, 0, 2, PASS, 3, 3, 1, 1]
    modbus.send(GapNotice(0, None, None))
    assert plc.read()[PARTS] == [3, FAULT, 0, 0, 0, 2]
    modbus.send(result(support, None, "glass"))
    assert plc.read()[PARTS] == [4, CLASSIFIED, 2, 0, 0, 2]


def test_a_plc_switches_recipes_and_is_never_left_on_the_previous_one(cell, photo):
    plc = cell.plc
    for number, recipe in enumerate((3, 99), 1):  # one is damaged, and the other absent
        choose(cell, "1-plates")
        plc.write(TRIGGER, number, 0, recipe)
        assert (answer_to(plc, number)[1], plc.read()[READY]) == (FAULT, 0)
        wait_until(lambda: cell.get("/health").status_code == 503)
    cell.camera.show(photo)
    plc.write(RECIPE, 2)
    wait_until(lambda: plc.read()[READY])
    revision = cell.station.revision
    plc.write(TRIGGER, 5, 0, 2)  # the same recipe again is no switch
    assert (answer_to(plc, 5)[1], plc.read()[CURRENT_RECIPE]) == (CLASSIFIED, 2)
    assert (cell.station.revision, cell.get("/recipes").json()["current"]) == (revision, "2-waste")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("-r", VERDICT, PASS), "Illegal data address"),
        (("-r", TRIGGER, 1, 0, 0, 1), "Illegal data address"),
        (("-r", 16, "-c", 2), "Illegal data address"),
        (("-r", TRIGGER, 1, 0, 2), "Illegal data value"),  # the station has no recipes
        (("-t", 0, "-r", 0, 1), "Illegal function"),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(modbus, arguments, error):
    plc = Plc(modbus.port)
    assert error in plc.run(*arguments).stderr
    values = plc.read()
    assert values[:HEARTBEAT] + values[HEARTBEAT + 1 :] == [0, 0, 0, 1] + [0] * 12


def test_it_listens_on_loopback_alone_unless_a_plc_is_named(station, modbus, caplog):
    assert "refused" in Plc(modbus.port, "127.0.0.2").run().stderr
    with closing(Modbus(station, 0, ["127.0.0.2"])) as wider:
        assert Plc(wider.port, "127.0.0.2").read()[READY] == 1
        assert [is_answered(wider.port, f"127.0.0.{host}") for host in (1, 2, 3)] == [True, True, False]
    assert "refuses 127.0.0.3" in caplog.text


def test_a_web_pages_post_cannot_write_a_register(modbus):
    write_camera = struct.pack(">HHHBBHH", 1, 0, 6, 1, 6, CAMERA, 5)
    with socket.create_connection(("127.0.0.1", modbus.port), 30) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\n\r\n")
        Plc(modbus.port).read()  # so that the headers and the body are read apart
        connection.sendall(write_camera)
        assert Plc(modbus.port).read()[CAMERA] == 0


def test_abandoned_connections_do_not_lock_the_plc_out(modbus):
    with ExitStack() as stack:
        address = "127.0.0.1", modbus.port
        first, *_ = (
            stack.enter_context(socket.create_connection(address, 30)) for _ in range(4 * MAX_CONNECTIONS)
        )
        assert is_answered(modbus.port, "127.0.0.1")
        assert first.recv(1) == b""


def test_a_bad_address_or_a_busy_port_is_refused(station, modbus):
    for text in "plc.local", "192.0.2.0/24", "0.0.0.0":
        with pytest.raises(InputError, match="takes the PLC's IP address"):
            Modbus(station, 0, [text])
    with pytest.raises(InputError, match="Address already in use"):
        Modbus(station, modbus.port)

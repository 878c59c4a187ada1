"""A Modbus TCP server for the station's registers."""

import asyncio
import logging
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from edgefsl._util.sockets import listen_on
from edgefsl.errors import InputError
from edgefsl.station.results import Message
from edgefsl.station.sinks.registers import Register, Registers
from edgefsl.station.station import Station

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
MAX_CONNECTIONS = 32
FUNCTIONS = (3, 4, 6, 16, 23)  # read holding and input registers; write one, several, and write then read


class Modbus:
    """A sink that serves the registers on its own thread, so that no HTTP request can delay a PLC.

    Args:
        station: The station to trigger and show.
        port: Where to listen; 0 takes any free one.
        allow: Addresses that may connect besides 127.0.0.1. With none, it listens on loopback alone.
    """

    def __init__(self, station: Station, port: int, allow: Sequence[str] = ()) -> None:
        self._allowed = {_plc_address(text) for text in (LOOPBACK, *allow)}
        has_ipv6 = any(address.version == 6 for address in self._allowed)
        host = "::" if has_ipv6 else "0.0.0.0" if allow else LOOPBACK
        self._listener = listen_on(host, port, dualstack=has_ipv6)
        self._listener.setblocking(False)
        self.port = self._listener.getsockname()[1]
        self._registers = Registers(station)
        self._last_refused: str | None = None
        self._loop = asyncio.new_event_loop()
        self._serving = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run, name="edgefsl modbus", daemon=True)
        self._thread.start()
        log.info("Modbus TCP is on port %d, for %s", self.port, ", ".join((LOOPBACK, *allow)))

    def send(self, message: Message) -> None:
        self._registers.send(message)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._serving.cancel)
        self._thread.join()

    def _run(self) -> None:
        with self._listener, suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._serving)
        self._loop.run_until_complete(asyncio.sleep(0))  # lets the connections close
        self._loop.close()

    async def _serve(self) -> None:
        """Accept connections here, since pymodbus cannot choose its clients, and hand it those allowed."""
        blocks = [
            SimData(0, Register.READY, datatype=DataType.REGISTERS),
            SimData(
                Register.READY, len(Register) - Register.READY, datatype=DataType.REGISTERS, readonly=True
            ),
        ]
        server = ModbusTcpServer(SimDevice(0, blocks, action=self._access))  # 0 answers to every unit id
        transports: list[asyncio.Transport] = []
        try:
            while True:
                connection = await self._accept()
                transports = [transport for transport in transports if not transport.is_closing()]
                if len(transports) >= MAX_CONNECTIONS:  # a PLC that restarts leaves its old ones open
                    transports[0].abort()
                transport, _ = await self._loop.connect_accepted_socket(
                    lambda: _OnlyModbus(server.handle_new_connection()), connection
                )
                transports.append(transport)
        finally:
            for transport in transports:
                transport.abort()

    async def _accept(self) -> socket.socket:
        while True:
            try:
                connection, (host, *_) = await self._loop.sock_accept(self._listener)
            except OSError:  # the process has no descriptor to spare just now
                await asyncio.sleep(0.1)
                continue
            if _plain(ip_address(host.partition("%")[0])) in self._allowed:
                return connection
            connection.close()
            if host != self._last_refused:
                log.warning("Modbus refuses %s: if that is the PLC, name it with --modbus-allow", host)
            self._last_refused = host

    async def _access(
        self, function: int, start: int, address: int, count: int, registers: list[int], written: Any
    ) -> ExcCodes | None:
        """pymodbus calls this before each read and write, and answers from `registers`."""
        if function not in FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        try:
            self._registers.write(dict(enumerate(written or (), address)))
        except InputError:
            return ExcCodes.ILLEGAL_VALUE
        registers[: len(Register)] = self._registers.read()
        return None


class _OnlyModbus(asyncio.Protocol):
    """Closes a connection that begins with another protocol.

    pymodbus skips what it cannot parse, so a web page could write registers in the body of a POST.
    """

    def __init__(self, handler: Any) -> None:
        self._handler, self._start = handler, b""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._handler.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._start = (self._start + data)[:4]
        if any(self._start[2:]):  # the header's protocol id, which is 0
            self._transport.abort()
        else:
            self._handler.data_received(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._handler.connection_lost(error)


def _plc_address(text: str) -> IPv4Address | IPv6Address:
    with suppress(ValueError):
        if not (address := ip_address(text)).is_unspecified:
            return _plain(address)
    raise InputError(f"--modbus-allow takes the PLC's IP address, such as 192.168.0.10, not {text!r}")


def _plain(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """A socket for both versions of IP shows an IPv4 client as ::ffff:a.b.c.d."""
    return getattr(address, "ipv4_mapped", None) or address

"""The sinks of a served station."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, Request

from edgefsl.errors import InputError
from edgefsl.service.broadcast import Broadcast
from edgefsl.service.metrics import Metrics
from edgefsl.station.log import Log
from edgefsl.station.results import Sink
from edgefsl.station.sinks.delivery import Delivery, open_deliveries
from edgefsl.station.station import Station

if TYPE_CHECKING:
    from edgefsl.station.sinks.modbus import Modbus


@dataclass(frozen=True)
class Outputs:
    modbus: "Modbus | None"
    log: Log
    deliveries: list[Delivery]  # they take their events from the log
    broadcast: Broadcast
    metrics: Metrics

    @property
    def sinks(self) -> list[Sink]:
        """The most urgent first."""
        return [*filter(None, [self.modbus]), self.log, self.broadcast, self.metrics]


@contextmanager
def open_outputs(
    station: Station,
    data_dir: Path,
    max_bytes: int,
    mqtt: str | None = None,
    webhook: str | None = None,
    home_assistant: bool = False,
    modbus: int | None = None,
    modbus_allow: Sequence[str] = (),
) -> Iterator[Outputs]:
    """Open the outputs of `serve`. In the block, start the station with their `sinks`, and close it."""
    if modbus_allow and modbus is None:
        raise InputError("--modbus-allow needs --modbus")
    with ExitStack() as stack:
        log = stack.enter_context(closing(Log(data_dir, max_bytes)))
        deliveries = stack.enter_context(open_deliveries(station, log, mqtt, webhook, home_assistant))
        plc = None
        if modbus is not None:
            from edgefsl.station.sinks.modbus import Modbus

            plc = stack.enter_context(closing(Modbus(station, modbus, modbus_allow)))
        metrics = Metrics(station, log, deliveries)
        station.on_batch = metrics.count_batch
        yield Outputs(plc, log, deliveries, Broadcast(), metrics)


async def _outputs(request: Request) -> Outputs:
    return request.app.state.outputs


TheOutputs = Annotated[Outputs, Depends(_outputs)]

"""What a task costs a Jetson: watts, joules and heat."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import fmean

from edgefsl.jetson.board import find_board
from edgefsl.jetson.sensors import Sensors

SAMPLE_SECONDS = 0.05
IDLE_SECONDS = 1.0
SETTLE_SECONDS = 1.0  # the monitors report a moving average, and the clocks take time to follow the load
LOAD_SECONDS = 5.0


@dataclass(frozen=True)
class Energy:
    """A figure is None where the board has no sensor for it."""

    power_mode: str | None
    rails: tuple[str, ...]  # those that were added up
    idle_watts: float | None
    watts: float | None
    joules_per_task: float | None  # all that the module drew, its idle share included
    peak_celsius: float | None
    throttling: tuple[str, ...]  # why the clocks were cut; empty if they were not
    tasks: int
    seconds: float

    def rows(self) -> list[tuple[str, str]]:
        """The figures as rows of a table."""

        def shown(value: float | None, form: str) -> str:
            return "no reading" if value is None else form.format(value)

        return [
            ("power mode", self.power_mode or "unknown"),
            ("power", shown(self.watts, "{:.2f} W")),
            ("idle power", shown(self.idle_watts, "{:.2f} W")),
            ("energy a task", shown(self.joules_per_task, "{:.4g} J")),
            ("peak temperature", shown(self.peak_celsius, "{:.1f} C")),
            ("throttling", "; ".join(self.throttling) or "none seen"),
        ]


@dataclass
class _Samples:
    watts: list[float] = field(default_factory=list)
    celsius: list[float] = field(default_factory=list)
    heat_limiters: set[str] = field(default_factory=set)


def measure_energy(task: Callable[[], object]) -> Energy | None:
    """Repeat `task` for some seconds under the sensors. Off a Jetson, return None at once.

    This is a run of its own: a latency run is over before the sensors settle, and sampling would disturb it.
    """
    if (board := find_board()) is None:
        return None
    sensors = Sensors()
    time.sleep(SETTLE_SECONDS)
    with _sampling(sensors) as idle:
        time.sleep(IDLE_SECONDS)
    _repeat(task, SETTLE_SECONDS)
    earlier_events = sensors.supply_events()
    with _sampling(sensors) as busy:
        tasks, seconds = _repeat(task, LOAD_SECONDS)

    throttling = [f"heat ({', '.join(sorted(busy.heat_limiters))})"] if busy.heat_limiters else []
    if (events := sensors.supply_events() - earlier_events) > 0:
        throttling.append(f"over-current or under-voltage (events: {events})")
    return Energy(
        power_mode=board.power_mode,
        rails=sensors.rails,
        idle_watts=fmean(idle.watts) if idle.watts else None,
        watts=fmean(busy.watts) if busy.watts else None,
        joules_per_task=fmean(busy.watts) * seconds / tasks if busy.watts else None,
        peak_celsius=max(busy.celsius, default=None),
        throttling=tuple(throttling),
        tasks=tasks,
        seconds=seconds,
    )


@contextmanager
def _sampling(sensors: Sensors) -> Iterator[_Samples]:
    """Read the sensors on a thread while the block runs, at least once."""
    samples, stop = _Samples(), threading.Event()

    def sample() -> None:
        while True:
            if (watts := sensors.watts()) is not None:
                samples.watts.append(watts)
            if (celsius := sensors.celsius()) is not None:
                samples.celsius.append(celsius)
            samples.heat_limiters |= sensors.limited_by_heat()
            if stop.wait(SAMPLE_SECONDS):
                return

    (thread := threading.Thread(target=sample, name="edgefsl sensors")).start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()


def _repeat(task: Callable[[], object], min_seconds: float) -> tuple[int, float]:
    """How many whole tasks ran, and how long they took."""
    start, tasks = time.perf_counter(), 0
    while (seconds := time.perf_counter() - start) < min_seconds or not tasks:
        task()
        tasks += 1
    return tasks, seconds

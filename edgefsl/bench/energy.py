"""What a task costs a Jetson: watts, joules and heat."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from edgefsl.jetson import Sensors, find_board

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
        """Names and values for people."""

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


class Monitor:
    """Samples the sensors on a thread for as long as the `with` block runs."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors
        self._watts: list[float] = []
        self._celsius: list[float] = []
        self._limiters: set[str] = set()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._sample, name="edgefsl-monitor", daemon=True)

    def __enter__(self) -> "Monitor":
        self._supply_events = self._sensors.supply_events()
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stop.set()
        self._thread.join()
        self._supply_events = self._sensors.supply_events() - self._supply_events

    @property
    def watts(self) -> float | None:
        return fmean(self._watts) if self._watts else None

    @property
    def peak_celsius(self) -> float | None:
        return max(self._celsius, default=None)

    @property
    def throttling(self) -> tuple[str, ...]:
        causes = [f"heat ({', '.join(sorted(self._limiters))})"] if self._limiters else []
        if self._supply_events > 0:
            causes.append(f"over-current or under-voltage (events: {self._supply_events})")
        return tuple(causes)

    def _sample(self) -> None:
        while True:
            if (watts := self._sensors.watts()) is not None:
                self._watts.append(watts)
            if (celsius := self._sensors.celsius()) is not None:
                self._celsius.append(celsius)
            self._limiters |= self._sensors.limited_by_heat()
            if self._stop.wait(SAMPLE_SECONDS):
                return


def measure_energy(task: Callable[[], object]) -> Energy | None:
    """Repeat `task` for some seconds under the sensors. Off a Jetson, return None at once.

    This is a run of its own: a latency run is over before the sensors settle, and sampling would disturb it.
    """
    if (board := find_board()) is None:
        return None
    sensors = Sensors()
    time.sleep(SETTLE_SECONDS)
    with Monitor(sensors) as idle:
        time.sleep(IDLE_SECONDS)
    _repeat(task, SETTLE_SECONDS)
    with Monitor(sensors) as busy:
        tasks, seconds = _repeat(task, LOAD_SECONDS)
    return Energy(
        power_mode=board.power_mode,
        rails=sensors.rails,
        idle_watts=idle.watts,
        watts=busy.watts,
        joules_per_task=None if busy.watts is None else busy.watts * seconds / tasks,
        peak_celsius=busy.peak_celsius,
        throttling=busy.throttling,
        tasks=tasks,
        seconds=seconds,
    )


def _repeat(task: Callable[[], object], least_seconds: float) -> tuple[int, float]:
    """How many whole tasks ran, and how long they took."""
    start, tasks = time.perf_counter(), 0
    while True:
        task()
        tasks += 1
        if (seconds := time.perf_counter() - start) >= least_seconds:
            return tasks, seconds

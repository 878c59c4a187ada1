"""The board's power monitors, thermometers and signs of throttling."""

from pathlib import Path

from edgefsl.jetson.board import find_files, read_text

# The rails that add up to the module's input, each counted once. Every other rail is a part of one of these.
INPUT_RAILS = (
    ("VDD_IN",),  # Orin Nano and Orin NX
    ("VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"),  # AGX Orin
    ("VDD_GPU", "VDD_CPU_SOC_MSS", "VIN_SYS_5V0"),  # Thor
)
OFFLINE_MILLIDEGREES = -256_000
# Cooling devices that work by slowing a clock, unlike the fan and the hot-surface alert.
CLOCK_LIMITERS = ("cpufreq", "devfreq", "throttle")


class Sensors:
    """Finds the files once, so that a reading is only a few reads. A reading is None if it fails."""

    def __init__(self) -> None:
        label_files = find_files("sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in*_label")
        labels = {read_text(file): file for file in label_files}
        self.rails = next((rails for rails in INPUT_RAILS if labels.keys() >= set(rails)), ())
        self._channels = [_channel(labels[rail]) for rail in self.rails]
        self._thermometers = find_files("sys/devices/virtual/thermal/thermal_zone*/temp")
        self._limiters = {
            name: kind.with_name("cur_state")
            for kind in find_files("sys/devices/virtual/thermal/cooling_device*/type")
            if (name := read_text(kind)) and any(word in name for word in CLOCK_LIMITERS)
        }
        self._counters = find_files("sys/class/hwmon/hwmon*/oc?_event_cnt")

    def watts(self) -> float | None:
        microwatts = 0
        for voltage, current in self._channels:
            millivolts, milliamps = _read_number(voltage), _read_number(current)
            if millivolts is None or milliamps is None:
                return None  # a part of the sum would pass for the whole
            microwatts += millivolts * milliamps
        return microwatts / 1e6 if self._channels else None

    def celsius(self) -> float | None:
        """The hottest zone."""
        readings = map(_read_number, self._thermometers)
        online = [value / 1000 for value in readings if value is not None and value > OFFLINE_MILLIDEGREES]
        return max(online, default=None)

    def limited_by_heat(self) -> set[str]:
        """The cooling devices that are holding a clock down now."""
        return {name for name, state in self._limiters.items() if _read_number(state)}

    def supply_events(self) -> int:
        """How often since boot too much current or too little voltage has cut the clocks."""
        return sum(_read_number(counter) or 0 for counter in self._counters)


def _channel(label: Path) -> tuple[Path, Path]:
    number = label.name.removeprefix("in").removesuffix("_label")
    return label.with_name(f"in{number}_input"), label.with_name(f"curr{number}_input")


def _read_number(path: Path) -> int | None:
    try:
        return int(read_text(path))
    except ValueError:
        return None

"""File trees laid out as each Jetson's, with made-up readings."""

from dataclasses import dataclass

ORIN_ZONES = ("cpu", "gpu", "cv0", "cv1", "cv2", "soc0", "soc1", "soc2", "tj")
ORIN_COOLING = ("cpufreq-cpu0", "devfreq-17000000.gpu", "pwm-fan", "gpu-throttle-alert", "hot-surface-alert")


@dataclass
class Layout:
    model: str
    l4t: str
    modes: tuple[str, ...]  # by number
    mode: int
    monitors: dict[str, list[tuple[str, int, int]]]  # by I2C address: each channel's label, mV and mA
    zones: tuple[str, ...] = ORIN_ZONES
    cooling: tuple[str, ...] = ORIN_COOLING


BOARDS = {
    "orin-nano": Layout(
        "NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super",
        "36.4.3",
        ("15W", "25W", "MAXN_SUPER"),
        2,
        {"1-0040": [("VDD_IN", 5000, 1600), ("VDD_CPU_GPU_CV", 5000, 600), ("VDD_SOC", 5000, 400)]},
    ),
    "orin-nx": Layout(
        "NVIDIA Jetson Orin NX Engineering Reference Developer Kit",
        "39.2.0",
        ("MAXN", "10W", "15W", "25W"),
        3,
        {"1-0040": [("VDD_IN", 12000, 1000), ("VDD_CPU_GPU_CV", 12000, 400), ("VDD_SOC", 12000, 200)]},
    ),
    "agx-orin": Layout(
        "NVIDIA Jetson AGX Orin Developer Kit",
        "36.4.0",
        ("MAXN", "MODE_15W", "MODE_30W", "MODE_50W"),
        0,
        {
            "1-0040": [("VDD_GPU_SOC", 20000, 800), ("VDD_CPU_CV", 20000, 100), ("VIN_SYS_5V0", 5000, 1400)],
            "1-0041": [("NC", 0, 0), ("VDDQ_VDD2_1V8AO", 5000, 500), ("NC", 0, 0)],
        },
    ),
    "thor": Layout(
        "NVIDIA Jetson AGX Thor Developer Kit",
        "38.2.0",
        ("MAXN", "120W"),
        1,
        {"2-0040": [("VDD_GPU", 20000, 1500), ("VDD_CPU_SOC_MSS", 20000, 500), ("VIN_SYS_5V0", 5000, 1000)]},
        zones=("tj", "gpu", "soc012", "cpu", "soc345"),
        cooling=("cpufreq-cpu0", "devfreq-gpu-gpc-0", "pwm-fan", "gpu-throttle-alert"),
    ),
}


class Tree:
    """Lays a board out under `root`, and makes edgefsl read it in place of this machine."""

    def __init__(self, name, root, monkeypatch):
        self.root, self.layout = root, BOARDS[name]
        monkeypatch.setattr("edgefsl.jetson.board.ROOT", root)
        self.write("proc/device-tree/model", f"{self.layout.model}\0")
        self.write("proc/sys/kernel/osrelease", "5.15.148-tegra\n")
        self.set_release(self.layout.l4t)
        self.write("var/lib/nvpmodel/status", f"pmode:{self.layout.mode:04}")
        modes = [f"< POWER_MODEL ID={i} NAME={mode} >\n" for i, mode in enumerate(self.layout.modes)]
        self.write(
            "etc/nvpmodel.conf", "# < POWER_MODEL ID=0 NAME=example >\n" + "GPU MAX_FREQ -1\n".join(modes)
        )
        for address, channels in self.layout.monitors.items():
            for number, (label, millivolts, milliamps) in enumerate(channels, 1):
                self.write(self.monitor(address) / f"in{number}_label", f"{label}\n")
                self.write(self.monitor(address) / f"in{number}_input", f"{millivolts}\n")
                self.write(self.monitor(address) / f"curr{number}_input", f"{milliamps}\n")
            self.write(self.monitor(address) / "in7_label", "sum of shunt voltages\n")
            self.write(self.monitor(address) / "in7_input", "9000\n")
        for zone in self.layout.zones:
            self.write(self.zone(zone) / "type", f"{zone}-thermal\n")
            self.write(self.zone(zone) / "temp", {"tj": "51500\n", "cv0": "-256000\n"}.get(zone, "48000\n"))
        for device in self.layout.cooling:
            self.write(self.cooling(device) / "type", f"{device}\n")
            self.write(self.cooling(device) / "cur_state", "2\n" if device == "pwm-fan" else "0\n")
        self.write("sys/class/hwmon/hwmon3/name", "soctherm_oc\n")
        for number in (1, 2, 3):
            self.write(f"sys/class/hwmon/hwmon3/oc{number}_event_cnt", "40\n")

    def write(self, path, text):
        """Replace a file in one step, as a sampling thread may be reading it."""
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / "next").write_text(text)
        (self.root / "next").replace(self.root / path)

    def set_release(self, l4t):
        major, revision = l4t.split(".", 1)
        line = f"# R{major} (release), REVISION: {revision}, GCID: 1, BOARD: generic, EABI: aarch64"
        self.write("etc/nv_tegra_release", f"{line}\n# KERNEL_VARIANT: oot\n")

    def monitor(self, address):
        number = list(self.layout.monitors).index(address) + 1
        return self.root / f"sys/bus/i2c/drivers/ina3221/{address}/hwmon/hwmon{number}"

    def zone(self, name):
        return self.root / f"sys/devices/virtual/thermal/thermal_zone{self.layout.zones.index(name)}"

    def cooling(self, name):
        return self.root / f"sys/devices/virtual/thermal/cooling_device{self.layout.cooling.index(name)}"

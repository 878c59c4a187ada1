"""Which Jetson this is, its software release and its power mode, from the system's own files."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/")
MAX_FILE_BYTES = 2**20
OLDEST_L4T = (36, 4)  # JetPack 6.1, the first with TensorRT 10

# Each JetPack, by the first L4T release that belongs to it.
JETPACKS = {
    (32, 0, 0): "4",
    (34, 0, 0): "5",
    (36, 0, 0): "6.0",
    (36, 4, 0): "6.1",
    (36, 4, 3): "6.2",
    (38, 0, 0): "7.0",
    (38, 4, 0): "7.1",
    (39, 0, 0): "7.2",
}
NEWEST_KNOWN_L4T = (39, 2)


@dataclass(frozen=True)
class Board:
    """Docker hides the model and the power mode from a container, and may hide the release."""

    name: str
    l4t: str | None  # such as "36.4.3"
    power_mode: str | None  # as `nvpmodel -q` names it, such as "MAXN_SUPER"

    @property
    def jetpack(self) -> str | None:
        begun = [name for first, name in JETPACKS.items() if first <= self._release]
        if not begun:
            return None
        return begun[-1] if self._release[:2] <= NEWEST_KNOWN_L4T else f"newer than {begun[-1]}"

    @property
    def too_old(self) -> bool:
        return self.l4t is not None and self._release < OLDEST_L4T

    @property
    def _release(self) -> tuple[int, ...]:
        return tuple(map(int, self.l4t.split("."))) if self.l4t else ()


def find_board() -> Board | None:
    """This Jetson, or None on any other machine."""
    model = read_text("proc/device-tree/model")
    release = re.match(r"# R(\d+) \(\w+\), REVISION: (\d+\.\d+)", read_text("etc/nv_tegra_release"))
    if release or "Jetson" in model or "-tegra" in read_text("proc/sys/kernel/osrelease"):
        return Board(model or "Jetson", ".".join(release.groups()) if release else None, _power_mode())
    return None


def find_files(pattern: str) -> list[Path]:
    return sorted(ROOT.glob(pattern))


def read_text(path: Path | str) -> str:
    """The text of a system file, or "" if it is absent or fails."""
    try:
        # Unbuffered: a sensor that is powered down answers EAGAIN, which `Path.read_text` makes a TypeError.
        with (ROOT / path).open("rb", buffering=0) as stream:
            return os.read(stream.fileno(), MAX_FILE_BYTES).decode(errors="replace").strip("\0 \n")
    except OSError:
        return ""


def _power_mode() -> str | None:
    if not (status := re.search(r"pmode:(\d+)", read_text("var/lib/nvpmodel/status"))):
        return None
    # The numbers mean different things on each board: 0 is MAXN on an AGX Orin, and 15W on an Orin Nano.
    number, modes = int(status[1]), read_text("etc/nvpmodel.conf")
    named = re.search(rf"^\s*<\s*POWER_MODEL ID={number} NAME=([^\s>]+)", modes, re.MULTILINE)
    return named[1] if named else f"mode {number}"

"""Timing whole processes, and making the folders that they classify."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

EDGEFSL = Path(sys.executable).with_name("edgefsl")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # for the peers too
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each run would compile the sources


class Run(NamedTuple):
    seconds: float
    processor_seconds: float  # on all cores; unlike `seconds`, it hardly depends on what else is running
    megabytes: float  # peak resident memory; never under this process's own, so import nothing heavy here
    output: str


def run(command: Sequence[object]) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output.read())


def side_by_side(commands: Mapping[str, Sequence[object]], rounds: int) -> dict[str, Run]:
    """The median of each command. They take turns, after one round that warms the disk cache."""
    results = [{name: run(command) for name, command in commands.items()} for _ in range(1 + rounds)][1:]
    return {
        name: Run(
            statistics.median(result[name].seconds for result in results),
            statistics.median(result[name].processor_seconds for result in results),
            statistics.median(result[name].megabytes for result in results),
            results[-1][name].output,
        )
        for name in commands
    }


def make_task(data: Path, folder: Path, ways: int, shots: int, queries: int) -> tuple[Path, Path]:
    """Copy support and query folders out of a folder of classes. Queries repeat once the images run out."""
    support, query = folder / "support", folder / "query"
    query.mkdir(parents=True)
    classes = [sorted(path.iterdir()) for path in sorted(data.iterdir())[:ways]]
    for images in classes:
        (support / images[0].parent.name).mkdir(parents=True)
        for image in images[:shots]:
            shutil.copyfile(image, support / image.parent.name / image.name)
    for index in range(queries):
        unused = classes[index % ways][shots:]
        image = unused[index // ways % len(unused)].resolve()
        (query / f"{index:05}-{image.parent.name}{image.suffix}").symlink_to(image)
    return support, query

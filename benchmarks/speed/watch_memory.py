"""Resident memory of `edgefsl watch` over a long video that is made from real images."""

import re
import subprocess
import tempfile
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
from PIL import Image

from benchmarks.belts import write_h264
from benchmarks.speed.processes import EDGEFSL, make_task

SIZE = (320, 240)


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--frames", default=20_000)
def main(photos: Path, frames: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        support, query = make_task(photos, Path(scratch), ways=5, shots=5, queries=200)
        images = [
            np.asarray(Image.open(path).convert("RGB").resize(SIZE)) for path in sorted(query.iterdir())
        ]
        video = write_h264(
            Path(scratch, "video.mp4"), islice(cycle(images), frames), SIZE, preset="ultrafast"
        )

        command = [EDGEFSL, "watch", "--support", support, "--source", video, "--reject"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            for number, _ in enumerate(process.stdout):
                if number % (frames // 10) == frames // 20:
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    kilobytes = re.search(r"VmRSS:\s*(\d+)", status)[1]
                    print(f"frame {number:6}: {int(kilobytes) * 1024 / 1e6:.1f} MB", flush=True)


if __name__ == "__main__":
    main()

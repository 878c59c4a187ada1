"""A frame's cost in `edgefsl watch` and in a plain loop, on 1080p H.264 made from the images in PARTS."""

import statistics
import sys
import tempfile
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import click
from tabulate import tabulate

from benchmarks.belts import Belt, write_h264
from benchmarks.speed.processes import run

PEERS = Path(__file__).parent.parent / "peers"
BELT = Belt((1920, 1080), (900, 900))
DECODE = "import av, sys; all(zip(range(int(sys.argv[2])), av.open(sys.argv[1]).decode(video=0)))"
WARM_UP = 20  # frames; a run of only these is subtracted, which takes the start and the exit out


def make_inputs(parts: Path, folder: Path, frames: int) -> None:
    good = sorted((parts / "good").iterdir())
    examples = {"good": map(BELT.still, good[:5]), "empty": map(BELT.empty, (0, 100, 200))}
    for label, images in examples.items():
        (folder / "support" / label).mkdir(parents=True)
        for index, image in enumerate(images):
            image.save(folder / "support" / label / f"{index}.jpg", quality=95)
    # A still scene is the first frames of a belt that is too slow to be seen moving.
    for name, belt in [("moving", BELT), ("still", replace(BELT, crossing=10**9, gap=frames))]:
        write_h264(
            folder / f"{name}.mp4", islice(belt.frames(cycle(good)), frames), BELT.size, b="4M", g="60"
        )
    run([sys.executable, PEERS / "export_plainly.py", folder / "plain.onnx"])


@click.command(help=__doc__)
@click.argument("parts", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--frames", default=620)
@click.option("--rounds", default=3)
@click.option("--keep", type=click.Path(path_type=Path), help="Keep the inputs here, for the next run.")
def main(parts: Path, frames: int, rounds: int, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        support, moving, still = folder / "support", folder / "moving.mp4", folder / "still.mp4"
        if not support.exists():
            make_inputs(parts, folder, frames)
        watch = [sys.executable, "-m", "edgefsl", "watch", "--support", support]
        plain = [sys.executable, PEERS / "with_opencv.py", support]
        events = ["--events", "--idle", "empty"]
        commands = {  # each lacks only the number of frames
            "moving belt: plain loop": [*plain, moving, folder / "plain.onnx"],
            "moving belt: watch": [*watch, "--source", moving, "--frames"],
            "moving belt: watch --events": [*watch, "--source", moving, *events, "--frames"],
            "moving belt: watch --events --no-find": [
                *watch,
                "--source",
                moving,
                *events,
                "--no-find",
                "--frames",
            ],
            "moving belt: decoding alone": [sys.executable, "-c", DECODE, moving],
            "still scene: plain loop": [*plain, still, folder / "plain.onnx"],
            "still scene: watch": [*watch, "--source", still, "--frames"],
            "still scene: watch --events": [*watch, "--source", still, *events, "--frames"],
        }
        costs: dict[str, list[list[float]]] = {name: [] for name in commands}
        for _ in range(rounds):
            for name, command in commands.items():
                short, long = run([*command, WARM_UP]), run([*command, frames])
                extra = long.processor_seconds - short.processor_seconds, long.seconds - short.seconds
                costs[name].append([1000 * seconds / (frames - WARM_UP) for seconds in extra])
    rows = [(name, *map(statistics.median, zip(*runs, strict=True))) for name, runs in costs.items()]
    print(tabulate(rows, ("ms a frame", "processor", "wall"), floatfmt=".2f"))


if __name__ == "__main__":
    main()

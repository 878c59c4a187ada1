"""A BGR frame's processor time beyond the network, on one core, beside another checkout of edgefsl."""

import json
import statistics
import sys
from pathlib import Path

import click

from benchmarks.speed.processes import run

HERE = Path(__file__).parent
EXISTING = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.option("--baseline", type=EXISTING, required=True, help="The other checkout.")
@click.option("--model", type=EXISTING, required=True, help="A bundle that both can open.")
@click.option("--rounds", default=7)
def main(baseline: Path, model: Path, rounds: int) -> None:
    script = [sys.executable, HERE / "frame_cost.py", HERE.parents[1] / "examples/support", model]
    commands = {
        "baseline": ["env", f"PYTHONPATH={baseline}", *script],
        "edgefsl": script,
        "without OpenCV": [*script, "--no-opencv"],
    }
    results = [{name: json.loads(run(line).output) for name, line in commands.items()} for _ in range(rounds)]
    for size in results[0]["baseline"]:
        medians = {name: statistics.median(result[name][size] for result in results) for name in commands}
        cells = (
            f"{name} {cost:5.2f} ms ({cost / medians['baseline']:.2f})" for name, cost in medians.items()
        )
        print(f"{size:6}", *cells, sep="   ")


if __name__ == "__main__":
    main()

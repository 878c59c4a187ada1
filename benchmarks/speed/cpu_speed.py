"""Whole-process time and memory on the CPU, beside easyfsl and a plain onnxruntime script."""

import sys
import tempfile
from pathlib import Path

import click

from benchmarks.speed.processes import EDGEFSL, Run, make_task, run, side_by_side

HERE = Path(__file__).parent
PEERS = HERE.with_name("peers")
MIN_AGREEMENT = 0.96


def labels(output: str) -> list[str]:
    return [line.split(",")[1] for line in output.splitlines() if not line.startswith("path,")]


def compare(title: str, ours: list[object], peers: dict[str, list[object]], rounds: int) -> None:
    """Time our default solver. The peers use class means, so check their answers against ours by that."""
    results = side_by_side({"edgefsl": ours, **peers}, rounds)
    expected = labels(run([*ours, "--solver", "prototype"]).output)
    show(title, results)
    for name in peers:
        same = sum(a == b for a, b in zip(expected, labels(results[name].output), strict=True))
        print(f"  {name} gives the same label for {same} of {len(expected)}")
        if same < MIN_AGREEMENT * len(expected):
            sys.exit("the answers differ, so the times do not compare")


def show(title: str, results: dict[str, Run]) -> None:
    ours = results["edgefsl"]
    print(title)
    for name, (seconds, processor, megabytes, _) in results.items():
        print(
            f"  {name:14} {seconds:7.3f} s ({seconds / ours.seconds:5.2f}×)"
            f" {processor:7.3f} s of processor ({processor / ours.processor_seconds:5.2f}×)"
            f" {megabytes:6.0f} MB ({megabytes / ours.megabytes:5.2f}×)",
            flush=True,
        )


@click.command(help=__doc__)
@click.argument("photos", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=5)
@click.option("--large", is_flag=True, help="Also time 9-megapixel JPEGs, which takes minutes.")
def main(photos: Path, rounds: int, large: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        task, model = Path(scratch, "task"), Path(scratch, "plain.onnx")
        support, query = make_task(photos, task, ways=5, shots=5, queries=75)
        run([sys.executable, PEERS / "export_plainly.py", model])
        ours = [EDGEFSL, "classify", "--support", support, "--query", query, "--backend=cpu", "--format=csv"]
        plain = {"onnxruntime": [sys.executable, PEERS / "with_onnxruntime.py", support, query, model]}
        # With its weights already downloaded, the peer should not pay for asking the hub.
        easyfsl = ["env", "HF_HUB_OFFLINE=1", sys.executable, PEERS / "with_easyfsl.py", support, query]
        compare("25 + 75 photos", ours, {**plain, "easyfsl": easyfsl}, rounds)
        if large:
            run([sys.executable, HERE / "enlarge.py", task])
            compare("25 + 75 JPEGs of 9 megapixels", ours, plain, rounds)
    starts = {"edgefsl": [EDGEFSL, "--help"], "import numpy": [sys.executable, "-c", "import numpy"]}
    show("--help", side_by_side(starts, 4 * rounds))


if __name__ == "__main__":
    main()

"""Inspection beside anomalib, in processor time on one core, with each one's AUROC.

    python -m benchmarks.speed.inspection DATA ANOMALIB_PYTHON [--models mobilenet] [--peers patchcore:256]

DATA holds `<set>/good` and `<set>/<defect>`. Each tool learns from the first ten good images of each set.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.accuracy.inspection_sets import InspectionSet, find_sets
from benchmarks.speed.processes import run

PEER = Path(__file__).parents[1] / "peers" / "with_anomalib.py"


def inspect(model: str, tasks: Path) -> None:
    """Do with edgefsl what `with_anomalib.py` does."""
    import numpy as np
    from PIL import Image

    from edgefsl import Classifier, Encoder

    encoder = Encoder(model, "cpu")
    for task in json.loads(tasks.read_text()):
        start = time.process_time()
        classifier = Classifier(encoder, normal="good")
        classifier.add("good", task["good"])
        classifier.prepare()
        enrolling, scores, seconds = time.process_time() - start, [], []
        for path in task["queries"]:
            frame = np.array(Image.open(path).convert("RGB"))
            start = time.process_time()
            scores.append(classifier.predict(frame)[0].anomaly)
            seconds.append(time.process_time() - start)
        print(json.dumps({"scores": scores, "frame": statistics.median(seconds), "enrolling": enrolling}))


def report(name: str, command: list[object], sets: list[InspectionSet], every: int) -> None:
    result = run(command)
    found = [json.loads(line) for line in result.output.splitlines() if line.startswith("{")]
    areas = [part.auroc(task["scores"], every) for part, task in zip(sets, found, strict=True)]
    frame, enrolling = (statistics.median(task[key] for task in found) for key in ("frame", "enrolling"))
    print(
        f"{name}: {1000 * frame:.1f} ms a frame, {enrolling:.1f} s to enroll, {result.megabytes:.0f} MB; "
        f"AUROC {100 * statistics.mean(areas):.1f} ({', '.join(f'{100 * area:.1f}' for area in areas)})",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("python", help="an interpreter that has anomalib")
    parser.add_argument("--models", nargs="*", default=["mobilenet", "dinov2-small"])
    parser.add_argument("--peers", nargs="*", default=["patchcore:256", "dino:252", "dino:448"])
    parser.add_argument("--every", type=int, default=1, help="use one query in this many")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    sets = find_sets(arguments.data)
    print("sets:", ", ".join(part.name for part in sets))
    with tempfile.TemporaryDirectory() as folder:
        listed = [{"good": part.examples(0), "queries": part.queries[:: arguments.every]} for part in sets]
        (tasks := Path(folder, "tasks.json")).write_text(json.dumps(listed, default=str))
        for model in arguments.models:
            command = [sys.executable, "-m", __spec__.name, "--worker", model, tasks]
            report(f"edgefsl {model}", command, sets, arguments.every)
        for peer in arguments.peers:
            report(
                f"anomalib {peer}", [arguments.python, PEER, *peer.split(":"), tasks], sets, arguments.every
            )


if __name__ == "__main__":
    inspect(sys.argv[2], Path(sys.argv[3])) if sys.argv[1:2] == ["--worker"] else main()

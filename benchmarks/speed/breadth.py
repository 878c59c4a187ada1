"""How time and memory grow with the work, through the command line and the Python API, on the CPU."""

import os
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.speed.processes import EDGEFSL, make_task, run

HERE = Path(__file__).parent
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def timed(title: str, *arguments: object) -> None:
    seconds, processor, megabytes, _ = run([EDGEFSL, *arguments])
    print(f"{title:58} {seconds:8.2f} s {processor:8.2f} s of processor {megabytes:6.0f} MB", flush=True)


def classify(title: str, support: Path, query: Path, *options: object) -> None:
    timed(f"classify, {title}", "classify", "--support", support, "--query", query, "--format=csv", *options)


@click.command(help=__doc__)
@click.option("--tiny", type=FOLDER, required=True, help="Classes of 32 px images, such as CIFAR-100.")
@click.option("--photos", type=FOLDER, required=True, help="Classes of JPEG photos, such as CUB.")
@click.option("--many", type=FOLDER, required=True, help="Hundreds of classes, such as Omniglot.")
def main(tiny: Path, photos: Path, many: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["EDGEFSL_CACHE"] = str(scratch / "cache")
        classify("cold: 1 query, with the download", *make_task(tiny, scratch / "cold", 2, 5, 1))
        for count in (1, 100, 1000):
            classify(
                f"2 classes, {count} queries of 32 px", *make_task(tiny, scratch / f"{count}", 2, 5, count)
            )
        for count in (1, 10, 100):
            task = make_task(photos, scratch / f"large-{count}", 2, 1, count)
            run([sys.executable, HERE / "enlarge.py", task[0].parent])
            classify(f"2 classes, {count} queries of 9 megapixels", *task)

        for ways in (24, len(list(many.iterdir()))):
            support, query = make_task(many, scratch / f"{ways}-way", ways, 5, 1000)
            saved, first = scratch / f"{ways}.fsl", min(query.iterdir())
            timed(f"enroll, {ways} classes of 5", "enroll", "--support", support, "--output", saved)
            timed("enroll, 1 more example", "enroll", "--output", saved, "--add", "new", max(query.iterdir()))
            classify(f"{ways} saved classes, 1 query", saved, first)
            classify(f"{ways} saved classes, 1000 queries", saved, query, "--reject")
            classify("the same with --report", saved, query, "--reject", "--report", scratch / "page.html")
            timed("enroll --adapt, 1000 images", "enroll", "--output", saved, "--adapt", query)

        varied, saved, photo = scratch / "varied", scratch / "varied.fsl", min(photos.glob("*/*"))
        run([sys.executable, HERE / "vary.py", photos, varied, 5000])
        timed("enroll, 5000 photos", "enroll", "--support", varied, "--output", saved)
        classify("5000 saved examples, 1 query", saved, photo)
        classify("the same with --reject", saved, photo, "--reject")
        timed("enroll --list, 5000 examples", "enroll", "--output", saved, "--list")
        timed("enroll, 1 more example", "enroll", "--output", saved, "--add", "new", photo)

        timed("enroll --reject, 5000 examples", "enroll", "--output", saved, "--reject", "--list")
        task = make_task(photos, scratch / "grid", 2, 5, 10)
        for grid in ("2x1", "8x4"):
            classify(f"10 queries, --grid {grid}", *task, "--grid", grid, "--objects")

        for episodes in (1000, 10_000):
            timed(f"evaluate, {episodes} episodes", "evaluate", "--data", tiny, "--episodes", episodes)
        timed("doctor", "doctor")
        timed("export, from its template", "export", "--backbone", "mobilenet")
        timed("bench, 10 runs", "bench", "--runs", 10, "--warmup", 1)
        task = make_task(photos, scratch / "api", 5, 5, 100)
        one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]  # idle threads' spinning would count
        print(run([*one_core, sys.executable, HERE / "api_speed.py", *task, support]).output)


if __name__ == "__main__":
    main()

"""Train every checkpoint of the training page: `training_runs.py OMNIGLOT WORK`. Run it again to resume.

OMNIGLOT holds a folder `ALPHABET_characterNN` for each class.
"""

import csv
import sys
from pathlib import Path

from benchmarks.speed.processes import EDGEFSL, run

ALPHABETS = {
    "train": ("Balinese", "Early_Aramaic", "Japanese_(katakana)", "Latin", "Sanskrit"),
    "val": ("Greek",),
    "test": ("Korean", "Tagalog"),
}
ADAPTING = "--backbone mobilenet-small --size 64"
SCRATCH = "--backbone spta-resnet10 --size 28 --epochs 12 --mixed --no-flip"
SEEDS = range(3)
RUNS = {
    "adapted-softmax": f"{ADAPTING} --method softmax --no-flip",
    "adapted-softmax-flip": f"{ADAPTING} --method softmax",
    "adapted-self-compacting": f"{ADAPTING} --method self-compacting --no-flip",
    "adapted-supcon": f"{ADAPTING} --method supcon --no-flip",
    "scratch-supcon": f"{SCRATCH} --method supcon",
    **{
        f"scratch-{method}-{seed}": f"{SCRATCH} --method {method} --seed {seed}"
        for seed in SEEDS
        for method in ("softmax", "self-compacting")
    },
}


def write_splits(data: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    for part, alphabets in ALPHABETS.items():
        images = [path for name in alphabets for path in sorted(data.glob(f"{name}_character*/*.png"))]
        with (work / f"{part}.csv").open("w", newline="") as table:
            csv.writer(table).writerows((path.relative_to(data), path.parent.name) for path in images)


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:])
    write_splits(data, work)
    splits = ["--data", data, "--split", work / "train.csv", "--val-split", work / "val.csv"]
    for name, options in RUNS.items():
        seconds = run([EDGEFSL, "train", *splits, *options.split(), "--output", work / name]).seconds
        print(f"{name}: {seconds:.0f} s", flush=True)

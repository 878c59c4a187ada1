"""Events on belt videos against predictions on stills, for each set of good and defective parts in DATA."""

import random
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import click
import numpy as np
from tabulate import tabulate

from benchmarks.belts import Belt, write_h264
from edgefsl import Classifier, Encoder
from edgefsl.images.datasets import find_classes
from edgefsl.video.events import Event
from edgefsl.video.sources import VideoSource
from edgefsl.video.watcher import Watcher

BELTS = {"fills the view": Belt((448, 448), (448, 448)), "has room": Belt((640, 448), (400, 400))}
COLUMNS = ("parts", "with one event", "events", "right on stills", "right in events")


def split(folder: Path, seed: int) -> tuple[dict[str, list[Path]], list[tuple[str, Path]]]:
    """Ten good examples and three of each defect; and twenty good and twenty defective parts, shuffled."""
    draw, examples, others = random.Random(seed), {}, []
    for label, paths in find_classes(folder).items():
        paths, shots = draw.sample(paths, len(paths)), 10 if label == "good" else 3
        examples[label] = paths[:shots]
        others += [(label, path) for path in paths[shots:]]
    parts = draw.sample([part for part in others if part[0] == "good"], 20)
    parts += draw.sample([part for part in others if part[0] != "good"], 20)
    return examples, draw.sample(parts, len(parts))


def measure(classifier: Classifier, belt: Belt, folder: Path, seed: int) -> np.ndarray:
    """The counts of COLUMNS. An answer is right if it tells good from defective."""
    examples, parts = split(folder, seed)
    for label, paths in examples.items():
        classifier.add(label, [belt.still(path, 37 * index) for index, path in enumerate(paths)])
    classifier.add("empty", [belt.empty(100 * index) for index in range(3)])
    predict = partial(classifier.predict, alone=True)
    stills = predict([belt.still(path, 11 * index) for index, (_, path) in enumerate(parts)])
    with tempfile.TemporaryDirectory() as scratch:
        frames = belt.frames([path for _, path in parts], seed)
        clip = write_h264(Path(scratch, "belt.mp4"), frames, belt.size, crf="20")
        with Watcher([VideoSource(str(clip))], predict, events=True, idle="empty") as watcher:
            events = [result for result in watcher if isinstance(result, Event)]

    indices = [event.frame.number // (belt.gap + belt.crossing) for event in events]
    once = [index for index, count in Counter(indices).items() if count == 1]
    good = [label == "good" for label, _ in parts]
    right_on_stills = sum((still.label == "good") == truth for still, truth in zip(stills, good, strict=True))
    right = sum((events[indices.index(index)].prediction.label == "good") == good[index] for index in once)
    return np.array([len(parts), len(once), len(events), right_on_stills, right])


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="mobilenet")
@click.option("--normal", is_flag=True, help="Inspect the parts, with `good` as the normal class.")
@click.option("--seed", default=1)
def main(data: Path, model: str, normal: bool, seed: int) -> None:
    settings = {"idle": "empty"} | ({"normal": "good"} if normal else {})
    folders = sorted(good.parent for good in data.glob("*/good"))
    with Encoder(model) as encoder:
        for name, belt in BELTS.items():
            rows = {each.name: measure(Classifier(encoder, **settings), belt, each, seed) for each in folders}
            rows["all"] = sum(rows.values())
            table = tabulate([(key, *row) for key, row in rows.items()], (f"the part {name}", *COLUMNS))
            print(table, end="\n\n", flush=True)


if __name__ == "__main__":
    main()

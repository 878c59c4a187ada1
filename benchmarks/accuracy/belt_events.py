"""Events on belt videos against predictions on stills, for each set of good and defective parts in DATA."""

import random
import tempfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from tabulate import tabulate

from benchmarks.belts import Belt, write_h264
from benchmarks.tracked import events_of
from edgefsl import Classifier, Encoder, Prediction
from edgefsl.images.datasets import find_classes
from edgefsl.video.feeds import Feed
from edgefsl.video.sources import VideoSource

BELTS = {
    "close": Belt((768, 432), (256, 256), crossing=32, gap=-22),  # 32 to 96 pixels apart
    "room": Belt((640, 448), (400, 400)),
    "fills": Belt((448, 448), (448, 448)),
}
GAINS = (1, 0.7, 1.3)  # each lights a third of a video
COLUMNS = ("parts", "with one event", "events", "right on stills", "right in events", "bad, only good events")


def split(folder: Path, count: int, seed: int) -> tuple[dict[str, list[Path]], list[tuple[str, Path]]]:
    """Ten good examples and three of each defect; and `count` good and defective parts each, shuffled."""
    draw, examples, others = random.Random(seed), {}, []
    for label, paths in find_classes(folder).items():
        paths, shots = draw.sample(paths, len(paths)), 10 if label == "good" else 3
        examples[label] = paths[:shots]
        others += [(label, path) for path in paths[shots:]]
    parts = draw.sample([part for part in others if part[0] == "good"], count)
    parts += draw.sample([part for part in others if part[0] != "good"], count)
    return examples, draw.sample(parts, len(parts))


def is_good(prediction: Prediction) -> bool:
    return prediction.label == "good" and prediction.status == "ok"


def measure(classifier: Classifier, belt: Belt, folder: Path, count: int, seed: int, lit: bool) -> np.ndarray:
    """The counts of COLUMNS. An answer is right if it tells good from defective."""
    examples, parts = split(folder, count, seed)
    classifier.add("empty", belt.empty())
    for label, paths in examples.items():
        for index, path in enumerate(paths):
            still = belt.still(path, 37 * index)
            width, height = belt.part_size
            place = (still.width - width) // 2, (still.height - height) // 2, width, height
            classifier.add_object(label, still, place)
    stills = classifier.predict([belt.still(path, 11 * i) for i, (_, path) in enumerate(parts)], alone=True)
    with tempfile.TemporaryDirectory() as scratch:
        gains = np.repeat(GAINS if lit else (1, 1, 1), belt.middle(len(parts) + 3) // 3).astype(np.float32)
        frames = zip(belt.frames([path for _, path in parts], seed), gains, strict=False)
        lit_frames = ((frame * gain).clip(0, 255).astype(np.uint8) for frame, gain in frames)
        clip = write_h264(Path(scratch, "belt.mp4"), lit_frames, belt.size, crf="20")
        events = list(events_of(classifier.prepare(), Feed(VideoSource(str(clip))).frames()))

    answers, speed = defaultdict(list), (belt.size[0] + belt.part_size[0]) / belt.crossing
    for event in events:
        x, _, width, _ = event.prediction.region
        middle = event.frame.number - (x + width / 2 - belt.size[0] / 2) / speed
        answers[round((middle - belt.middle(0)) / (belt.gap + belt.crossing))].append(
            is_good(event.prediction)
        )
    good = [label == "good" for label, _ in parts]
    once = sum(len(answers[index]) == 1 for index in range(len(parts)))
    right_on_stills = sum(is_good(still) == truth for still, truth in zip(stills, good, strict=True))
    right = sum(answers[index] == [truth] for index, truth in enumerate(good))
    passed = sum(all(answers[index]) for index, truth in enumerate(good) if not truth)
    return np.array([len(parts), once, len(events), right_on_stills, right, passed])


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="mobilenet")
@click.option("--normal", is_flag=True, help="Inspect the parts, with `good` as the normal class.")
@click.option("--belt", "belts", type=click.Choice(list(BELTS)), multiple=True, default=list(BELTS))
@click.option("--sets", default="*", help="A pattern for the names of the sets.")
@click.option("--parts", default=10, help="Good parts in each video; as many are defective.")
@click.option("--vary-light", is_flag=True, help="Dim the light by 30%, and then raise it by 30%.")
@click.option("--seed", default=1)
def main(
    data: Path, model: str, normal: bool, belts: list[str], sets: str, parts: int, vary_light: bool, seed: int
) -> None:
    folders = sorted(good.parent for good in data.glob(f"{sets}/good"))
    with Encoder(model) as encoder:
        for name in belts:
            rows = {}
            for folder in folders:
                classifier = Classifier(encoder, idle="empty", normal="good" if normal else None)
                rows[folder.name] = measure(classifier, BELTS[name], folder, parts, seed, vary_light)
            rows["all"] = sum(rows.values())
            print(
                tabulate([(key, *row) for key, row in rows.items()], (name, *COLUMNS)), end="\n\n", flush=True
            )


if __name__ == "__main__":
    main()

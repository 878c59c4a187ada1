"""Small objects pasted into cluttered 1080p SCENES: how many are found, and how well their crops classify.

Each scene is one empty frame. Five classes of CLASSES are taught from five close-ups each. The camera shakes,
the exposure changes, a shadow falls, and frames are compressed.
"""

import io
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from tabulate import tabulate

from edgefsl import Classifier, Encoder
from edgefsl.images import Region
from edgefsl.images.datasets import find_classes

SIZE = 1920, 1080
WAYS, SHOTS, OBJECTS = 5, 5, 3
MAX_SHAKE, GAINS = 4, (0.6, 1.4)
COLUMNS = ("objects", "found", "false objects", "right", "right on true crops")


def filmed(scene: Image.Image, shake: np.ndarray, random: np.random.Generator) -> Image.Image:
    shade = Image.new("L", (192, 108), 255)
    x, y = random.uniform(0, shade.size)
    ImageDraw.Draw(shade).ellipse((x - 40, y - 30, x + 40, y + 30), 160)
    light = np.asarray(shade.filter(ImageFilter.GaussianBlur(3)).resize(SIZE, Image.Resampling.BILINEAR))
    left, top = MAX_SHAKE - shake
    pixels = np.asarray(scene)[top : top + SIZE[1], left : left + SIZE[0]]
    pixels = pixels * (light[..., None] * np.float32(random.uniform(*GAINS) / 255))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(stream := io.BytesIO(), "JPEG", quality=80)
    return Image.open(stream).convert("RGB")


def measure(
    classifier: Classifier, classes: dict[str, list[Path]], path: Path, side: int, frames: int, seed: int
) -> np.ndarray:
    """The counts of COLUMNS. A frame in four is empty."""
    random = np.random.default_rng(seed)
    scene = ImageOps.fit(Image.open(path).convert("RGB"), (SIZE[0] + 2 * MAX_SHAKE, SIZE[1] + 2 * MAX_SHAKE))
    labels = random.choice(sorted(classes), WAYS, replace=False).tolist()
    classifier.add("empty", scene.crop((MAX_SHAKE, MAX_SHAKE, MAX_SHAKE + SIZE[0], MAX_SHAKE + SIZE[1])))
    for label in labels:
        classifier.add(label, classes[label][:SHOTS])
    counts, lane = np.zeros(len(COLUMNS), int), SIZE[0] // OBJECTS
    for number in range(frames):
        image, truth, shake = scene.copy(), {}, random.integers(-MAX_SHAKE, MAX_SHAKE + 1, 2)
        for index in range(OBJECTS if number % 4 else 0):
            label = str(random.choice(labels))
            corner = random.integers(20, (lane - side - 20, SIZE[1] - side - 20)) + np.array(
                [index * lane, 0]
            )
            close_up = Image.open(random.choice(classes[label][SHOTS:]))
            image.paste(close_up.resize((side, side)), (corner + MAX_SHAKE).tolist())
            truth[Region(*(corner + shake).tolist(), side, side)] = label
        frame = filmed(image, shake, random)
        [found, *true_crops] = classifier.predict(
            [frame, *(frame.crop(region.box_within(SIZE)) for region in truth)], alone=True
        )
        counts[2] += sum(not any(one.region.overlap(region) for region in truth) for one in found.objects)
        for (region, label), true_crop in zip(truth.items(), true_crops, strict=True):
            answers = [one.label for one in found.objects if one.region.overlap(region)]
            counts += 1, bool(answers), max(len(answers) - 1, 0), answers == [label], true_crop.label == label
    return counts


@click.command(help=__doc__)
@click.argument("classes", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument(
    "scenes", type=click.Path(exists=True, dir_okay=False, path_type=Path), nargs=-1, required=True
)
@click.option("--model", default="mobilenet")
@click.option("--width", default=0.1, help="Of an object, as a share of the frame's.")
@click.option("--resolution", default=448)
@click.option("--frames", default=32, help="For each scene.")
def main(classes: Path, scenes: list[Path], model: str, width: float, resolution: int, frames: int) -> None:
    found, rows = find_classes(classes), {}
    with Encoder(model) as encoder:
        for seed, scene in enumerate(scenes):
            classifier = Classifier(encoder, idle="empty", resolution=resolution)
            rows[scene.name] = measure(classifier, found, scene, round(width * SIZE[0]), frames, seed)
    rows["all"] = sum(rows.values())
    print(tabulate([(name, *row) for name, row in rows.items()], ("scene", *COLUMNS)))


if __name__ == "__main__":
    main()

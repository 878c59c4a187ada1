"""Whether the resizer changes answers: frames through it, against the same frames through Pillow.

Pillow's is the resizer that made the features in format 1 classifiers. Each argument is a folder of classes;
one with a class named `good` is scored for false rejects and missed defects, and any other for accuracy.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
from PIL import Image

from edgefsl import Encoder
from edgefsl.images import Framing, as_sources
from edgefsl.images.datasets import flatten, labelled_images
from edgefsl.solvers import Features, PooledHead

GRAIN = 3  # an enlarged image has no fine detail of its own for a resizer to get wrong
SHOTS, GOOD_SHOTS = 5, 10
PAIRS = [("Pillow", "Pillow"), ("OpenCV", "OpenCV"), ("Pillow", "OpenCV"), ("OpenCV", "no OpenCV")]


def embed_frames(encoder: Encoder, paths: list[Path], frame_size: tuple[int, int]) -> dict[str, Features]:
    """The features of each image as a frame, by each route."""
    grain = np.random.default_rng(0).normal(0, GRAIN, (*frame_size[::-1], 1)).astype(np.int16)
    size, rows = encoder.bundle.manifest.preprocessing.size, defaultdict(list)

    def embed(image: np.ndarray | Image.Image) -> Features:
        return encoder.encode(as_sources(image), Framing()).features

    for path in paths:
        enlarged = np.asarray(Image.open(path).convert("RGB").resize(frame_size, Image.Resampling.BILINEAR))
        frame = (enlarged + grain).clip(0, 255).astype(np.uint8)
        rows["Pillow"].append(embed(Image.fromarray(frame).resize((size, size), reducing_gap=2)))
        rows["OpenCV"].append(embed(frame))
        with patch("edgefsl.images.resize.opencv", lambda: None):
            rows["no OpenCV"].append(embed(frame))
    return {route: Features.concatenate(features) for route, features in rows.items()}


def draws(targets: np.ndarray, classes: list[int], shots: int, count: int) -> Iterator[np.ndarray]:
    """Masks that pick `shots` examples of each of `classes`."""
    random = np.random.default_rng(0)
    for _ in range(count):
        chosen = [random.choice(np.flatnonzero(targets == k), shots, replace=False) for k in classes]
        yield np.isin(np.arange(len(targets)), chosen)


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--images", default=40, help="The most to take of each class.")
@click.option("--draws", "count", default=100)
@click.option("--frame", nargs=2, default=(1920, 1080), help="The frames' width and height.")
def main(folders: tuple[Path, ...], images: int, count: int, frame: tuple[int, int]) -> None:
    encoder = Encoder()
    spread = encoder.bundle.manifest.spread
    changes = defaultdict(list)
    for folder in folders:
        classes = {label: paths[:images] for label, paths in labelled_images(folder).items()}
        paths, targets = flatten(classes)
        features = embed_frames(encoder, paths, frame)
        cosines = np.sum(features["Pillow"].pooled * features["OpenCV"].pooled, axis=1)
        print(f"{folder.name}: cosine to Pillow's features {cosines.mean():.4f}, least {cosines.min():.4f}")
        known = [list(classes).index("good")] if "good" in classes else list(range(len(classes)))
        for examples, queries in PAIRS:
            figures = defaultdict(list)
            for chosen in draws(targets, known, GOOD_SHOTS if "good" in classes else SHOTS, count):
                taught = np.searchsorted(known, targets[chosen])
                head = PooledHead(features[examples][chosen], taught, spread, alone=True)
                scores, truth = head.predict(features[queries][~chosen]), targets[~chosen]
                rejected, is_known = scores.novelty > head.threshold(), np.isin(truth, known)
                figures["false rejects"].append(rejected[is_known].mean())
                if "good" in classes:
                    figures["missed"].append(1 - rejected[~is_known].mean())
                else:
                    figures["accuracy"].append(np.mean(scores.probabilities.argmax(axis=1) == truth))
            means = {name: 100 * np.mean(values) for name, values in figures.items()}
            if examples == queries == "Pillow":
                pillows = means
            for name in means if "good" in classes else ["accuracy"]:
                changes[examples, queries, name].append(means[name] - pillows[name])
            cells = (f"{name} {mean:5.2f}%" for name, mean in means.items())
            print(f"  examples {examples:7} queries {queries:9}", *cells, sep="   ", flush=True)
    for (examples, queries, name), points in changes.items():
        if (examples, queries) != PAIRS[0]:
            print(f"mean change, examples {examples}, queries {queries}: {name} {np.mean(points):+.2f}")


if __name__ == "__main__":
    main()

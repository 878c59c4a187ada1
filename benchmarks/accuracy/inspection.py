"""The tables of docs/reference/inspection.md, through the public API.

    python -m benchmarks.accuracy.inspection DATA [--model NAME] [--seeds 1 2] [--tables good drift ...]

DATA holds `<set>/good`, `<set>/<defect>`, and perhaps `masks/<set>/<defect>/<image>.png`.
"""

import argparse
import copy
import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from tabulate import tabulate

from benchmarks.accuracy.inspection_sets import DRAWS, SHOTS, InspectionSet, find_sets
from edgefsl import Classifier, Encoder, Prediction

DEFECT_SHOTS = 3
Figures = Iterator[tuple[str, float]]


def through_video(image: Image.Image, codec: str, pixel_format: str, **options: str) -> Image.Image:
    with av.open(file := io.BytesIO(), "w", "matroska") as container:
        stream = container.add_stream(codec, 30, options=options, pix_fmt=pixel_format)
        stream.width, stream.height = image.width // 2 * 2, image.height // 2 * 2
        stream.thread_count = 1
        container.mux([*stream.encode(av.VideoFrame.from_image(image)), *stream.encode()])
    with av.open(io.BytesIO(file.getvalue())) as container:
        return next(container.decode(video=0)).to_image()


def shifted(image: Image.Image) -> Image.Image:
    """By 3% across and 2% down, with the edges extended."""
    rows = np.arange(image.height) - image.height // 50
    columns = np.arange(image.width) - image.width * 3 // 100
    return Image.fromarray(np.asarray(image).take(rows, 0, mode="clip").take(columns, 1, mode="clip"))


DRIFTS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "MJPEG": lambda image: through_video(image, "mjpeg", "yuvj420p", qmin="8", qmax="8"),
    "H.264": lambda image: through_video(image, "libx264", "yuv420p", crf="23", preset="veryfast"),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.1),
    "softer": lambda image: image.filter(ImageFilter.GaussianBlur(1)),
    "shifted": shifted,
}


def fails(predictions: list[Prediction]) -> np.ndarray:
    return np.array([prediction.verdict != "pass" for prediction in predictions])


def good_only(classifier: Classifier, part: InspectionSet, draw: int) -> Figures:
    good, bad = classifier.predict(part.good_queries), classifier.predict(part.defective)
    yield "AUROC", part.auroc([prediction.anomaly for prediction in good + bad])
    yield "missed", 1 - fails(bad).mean()
    yield "rejected", fails(good).mean()
    yield "examples left out", len(classifier.prepare().left_out) / len(classifier.examples)
    for path, prediction in zip(part.defective, bad, strict=True):
        mask = path.parents[2] / "masks" / part.name / path.parent.name / f"{path.stem}.png"
        if prediction.boxes and mask.exists():
            yield (
                "peak on the mask",
                is_peak_near(prediction.heatmap, np.asarray(Image.open(mask).convert("L"))),
            )


def is_peak_near(heatmap: np.ndarray, mask: np.ndarray) -> bool:
    """Whether the mask comes within one patch's side of the centre of the hottest patch."""
    centre = np.add(np.unravel_index(heatmap.argmax(), heatmap.shape), 0.5)
    marked = (np.argwhere(mask > 127) + 0.5) * np.divide(heatmap.shape, mask.shape)
    return bool((np.abs(marked - centre).max(axis=1) <= 1).any())


def drift(classifier: Classifier, part: InspectionSet, draw: int) -> Figures:
    images = [Image.open(path).convert("RGB") for path in part.good_queries]
    for name, alter in DRIFTS.items():
        yield f"rejected, {name}", fails(classifier.predict(map(alter, images))).mean()


def mislabelled(classifier: Classifier, part: InspectionSet, draw: int) -> Figures:
    """With one defective part among the good examples."""
    wrong, *queries = np.random.default_rng(draw).permutation(part.defective)
    classifier.add("good", wrong)
    yield "a bad example: missed", 1 - fails(classifier.predict(queries)).mean()


def taught(classifier: Classifier, part: InspectionSet, draw: int) -> Figures:
    random, queries = np.random.default_rng(draw), []
    kinds = sorted({path.parent.name for path in part.defective})
    for kind in kinds:
        paths = list(random.permutation([path for path in part.defective if path.parent.name == kind]))
        classifier.add(kind, paths[:DEFECT_SHOTS])
        queries += paths[DEFECT_SHOTS:]
    bad = classifier.predict(queries)
    yield "taught: missed", 1 - fails(bad).mean()
    yield "taught: rejected", fails(classifier.predict(part.good_queries)).mean()
    for path, prediction in zip(queries, bad, strict=True):
        if len(kinds) > 1 and prediction.verdict == "fail":
            yield "taught: named rightly", prediction.label == path.parent.name


TABLES = {"good": good_only, "drift": drift, "mislabelled": mislabelled, "taught": taught}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="mobilenet")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2], help="shuffle the sets with each")
    parser.add_argument("--draws", type=int, choices=range(1, DRAWS + 1), default=DRAWS)
    parser.add_argument("--shots", type=int, default=SHOTS)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    encoder = Encoder(arguments.model)
    sets = [part for seed in arguments.seeds for part in find_sets(arguments.data, seed)]
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for part in sets:
        for draw in range(arguments.draws):
            classifier = Classifier(encoder, normal="good")
            classifier.add("good", part.examples(draw, arguments.shots))
            classifier.prepare()
            for table in arguments.tables:
                for name, value in TABLES[table](copy.copy(classifier), part, draw):
                    figures[name][part.name].append(100 * value)
    names, rows = sorted({part.name for part in sets}), []
    for name, by_set in figures.items():
        means = {part: np.mean(values) for part, values in by_set.items()}
        rows.append([name, *map(means.get, names), np.mean(list(means.values()))])
    print(tabulate(rows, ["%", *names, "mean"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()

"""The public calls' processor time, warm: `api_speed.py SUPPORT QUERY SUPPORT_OF_MANY_CLASSES`."""

import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image

from edgefsl import Classifier, Encoder, solve

FRAMES = {"VGA": (640, 480), "1080p": (1920, 1080), "9 megapixels": (3464, 2598)}


def timed(title: str, call: Callable[[], object], repeat: int = 5) -> None:
    milliseconds = 1000 * np.median(timeit.repeat(call, number=1, repeat=repeat, timer=time.process_time))
    print(f"{title:58} {milliseconds:8.1f} ms", flush=True)


def array_of(path: Path, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB").resize(size))


def predicting(classifier: Classifier, paths: list[Path]) -> None:
    timed("predict, 1 file", partial(classifier.predict, paths[0]), repeat=200)
    timed("predict, 100 files", partial(classifier.predict, paths))
    timed("embed, 100 files", partial(classifier.encoder.embed, paths))
    tiny = [array_of(path, (32, 32)) for path in paths]
    for count, repeat in (1, 200), (100, 5), (1000, 1):
        arrays = list(islice(cycle(tiny), count))
        timed(f"predict, {count} arrays of 32 px", partial(classifier.predict, arrays), repeat)
    for name, size in FRAMES.items():
        frame = array_of(paths[0], size)[..., ::-1]
        timed(f"predict, 1 BGR frame of {name}", partial(classifier.predict, frame), repeat=200)
        timed(f"predict, 100 BGR frames of {name}", partial(classifier.predict, [frame] * 100), repeat=3)


def teaching(support: Path, encoder: Encoder, paths: list[Path]) -> None:
    classifier = Classifier.from_folder(support, encoder)
    print(f"{len(classifier.classes)} classes, {len(classifier.examples)} examples:")
    timed("  from_folder", partial(Classifier.from_folder, support, encoder), repeat=3)
    timed("  predict, 1 file", partial(classifier.predict, paths[0]), repeat=50)
    timed("  predict, 100 files", partial(classifier.predict, paths), repeat=3)
    with tempfile.TemporaryDirectory() as scratch:
        timed("  save", partial(classifier.save, Path(scratch, "saved.fsl")), repeat=3)
        timed("  load", partial(Classifier.load, Path(scratch, "saved.fsl"), encoder))
    added, removed = iter(paths), iter(paths)
    timed("  add, 1 file", lambda: classifier.add("new", next(added)))
    timed("  remove_example", lambda: classifier.remove_example(next(removed)))
    timed("  adapt, 100 files", partial(classifier.adapt, paths), repeat=3)


def solving(classifier: Classifier, paths: list[Path]) -> None:
    features, taught = classifier.encoder.embed(paths), classifier.support
    for count in (1, 100, 1000, 10_000, 100_000):
        queries = np.resize(features, (count, features.shape[1]))
        queries += np.random.default_rng(0).standard_normal(queries.shape, np.float32) / 100
        queries /= np.linalg.norm(queries, axis=1, keepdims=True)  # as `embed` gives them
        timed(f"solve, {count} queries", partial(solve, taught.features.pooled, taught.targets, queries))


def main(support: Path, query: Path, many: Path) -> None:
    paths = sorted(query.iterdir())
    timed("Encoder()", Encoder)
    classifier = Classifier.from_folder(support)
    predicting(classifier, paths)
    for folder in support, many:
        teaching(folder, classifier.encoder, paths)
    solving(classifier, paths)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))

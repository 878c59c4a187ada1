"""How often the image check flags real images, as they are and with simulated camera faults.

    python -m benchmarks.accuracy.image_check DATA

DATA holds `inspection/<set>/good`, `inspection/<set>/<defect>` and the clips in `video/`. No network is run.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image
from tabulate import tabulate

from benchmarks.accuracy.inspection_sets import DRAWS, find_sets
from edgefsl.locating.image_check import ImageCheck
from tests.camera_faults import FAULTS, HARMLESS, appearance_of, through_h264

EMPTY_FRAMES = {"cars": [0, 30], "bolt": [0], "bottles": [0, 100]}  # the examples of each clip
ALTERED = 10  # good images of each set
Change = Callable[[Image.Image], Image.Image]
Scene = tuple[str, list[list[Image.Image]], list[Image.Image], list[Image.Image]]


def scenes(data: Path) -> Iterator[Scene]:
    """A name, draws of examples, good queries and defective ones."""

    def opened(paths: list[Path]) -> list[Image.Image]:
        return [Image.open(path).convert("RGB") for path in paths]

    for part in find_sets(data / "inspection"):
        draws = [opened(part.examples(draw)) for draw in range(DRAWS)]
        yield part.name, draws, opened(part.good_queries), opened(part.defective)
    for name, empty in EMPTY_FRAMES.items():
        with av.open(str(data / "video" / f"{name}.mp4")) as clip:
            step = 1 + clip.streams.video[0].frames // 100
            kept = {
                n: one.to_image() for n, one in enumerate(clip.decode(video=0)) if n in empty or not n % step
            }
        yield f"{name}.mp4", [[kept[n] for n in empty]], list(kept.values()), []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    video = {f"H.264, CRF {crf}": partial(through_h264, crf=crf) for crf in (23, 28)}
    changes: dict[str, Change] = {**HARMLESS, **video, **FAULTS}
    table: dict[str, list] = {"flagged, %": ["good", "defective", *changes]}
    for name, draws, good, defective in scenes(parser.parse_args().data):
        checks = [ImageCheck(list(map(appearance_of, examples)), None, strict=True) for examples in draws]
        sample = good[:: max(len(good) // ALTERED, 1)][:ALTERED]
        table[name] = []
        for images in (good, defective, *(map(change, sample) for change in changes.values())):
            flags = [bool(check.flaw(one)) for one in map(appearance_of, images) for check in checks]
            table[name].append(100 * np.mean(flags) if flags else None)
    print(tabulate(table, "keys", "github", floatfmt=".0f"))


if __name__ == "__main__":
    main()

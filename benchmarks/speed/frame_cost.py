"""Print `predict`'s processor time for a frame, beyond the network: `frame_cost.py SUPPORT MODEL`.

It uses only the documented API, so that any release can run it. With `--no-opencv`, cv2 is hidden.
"""

import json
import os
import statistics
import sys
import time
from itertools import cycle, islice
from pathlib import Path

os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
if "--no-opencv" in sys.argv:
    sys.modules["cv2"] = None

SIZES = {"VGA": (640, 480), "720p": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
DISTINCT_FRAMES = 4  # as in a camera's queue, so that none is still in the core's cache
RUNS = 100


def main(support: Path, model: str) -> None:
    import numpy as np
    from PIL import Image

    from edgefsl import Classifier

    classifier = Classifier.from_folder(support, model, backend="cpu")
    paths = sorted(support.glob("*/*"))[:DISTINCT_FRAMES]
    features = classifier.encoder.embed(paths[0])
    classifier.encoder.backend.embed = lambda pixels: features

    def cost(frame: np.ndarray) -> float:
        start = time.process_time()
        classifier.predict(frame[..., ::-1], alone=True)
        return 1000 * (time.process_time() - start)

    milliseconds = {}
    for name, size in SIZES.items():
        frames = [np.array(Image.open(path).convert("RGB").resize(size)) for path in paths]
        milliseconds[name] = statistics.median(map(cost, islice(cycle(frames), RUNS)))
    print(json.dumps(milliseconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])

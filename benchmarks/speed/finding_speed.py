"""Processor time to find, track and label the objects in decoded 1080p frames, against a DETECTOR.

DETECTOR is an ONNX file with one float input, such as YOLO11n exported at 640×384. Only its network is timed.
Each of CLIPS is enlarged to 1080p, and its first frame is the empty scene. Run it with `taskset -c 0`.
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
from tabulate import tabulate

from benchmarks.belts import write_h264
from benchmarks.tracked import events_of
from edgefsl import Classifier
from edgefsl.backends.onnxruntime import open_session
from edgefsl.images.resize import resize
from edgefsl.video.feeds import Feed
from edgefsl.video.frames import Frame
from edgefsl.video.sources import VideoSource

SIZE = 1920, 1080
EXAMPLES = Path(__file__).parents[2] / "examples" / "support"
ROUNDS, DETECTOR_RUNS = 3, 30
COLUMNS = ("clip", "events", "ms a frame", "ms with no frame skipped", "the detector's ms")


def decoded(clip: Path) -> list[Frame]:
    frames = (resize(frame.content(), SIZE) for frame in Feed(VideoSource(str(clip))).frames())
    with tempfile.TemporaryDirectory() as scratch:
        enlarged = write_h264(Path(scratch, "clip.mp4"), frames, SIZE, preset="ultrafast")
        return list(Feed(VideoSource(str(enlarged))).frames())


@click.command(help=__doc__)
@click.argument("detector", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument(
    "clips", type=click.Path(exists=True, dir_okay=False, path_type=Path), nargs=-1, required=True
)
@click.option("--model", default="mobilenet")
def main(detector: Path, clips: list[Path], model: str) -> None:
    session, rows = open_session(detector.read_bytes(), threads=1), []
    inputs = {
        one.name: np.random.default_rng(0).random(one.shape, np.float32) for one in session.get_inputs()
    }
    for clip in clips:
        frames, classifier = (
            decoded(clip),
            Classifier.from_folder(EXAMPLES, model, idle="empty", backend="cpu"),
        )
        classifier.add("empty", frames[0].content())
        (fitted := classifier.prepare()).activate()
        rounds = []
        for _ in range(ROUNDS):
            clock = [time.process_time()]
            for every_frame in (True, False):
                events = list(events_of(fitted, frames, every_frame))
                clock.append(time.process_time())
            for _ in range(DETECTOR_RUNS):
                session.run(None, inputs)
            rounds.append(
                1000 * np.diff([*clock, time.process_time()]) / [len(frames), len(frames), DETECTOR_RUNS]
            )
        unskipped, usual, peer = np.median(rounds, axis=0)
        rows.append((clip.name, len(events), usual, unskipped, peer))
    print(tabulate(rows, COLUMNS, floatfmt=".1f"))


if __name__ == "__main__":
    main()

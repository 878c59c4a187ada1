"""What INT8 costs in accuracy and buys in speed: `int8.py BACKBONE[,BACKBONE...] FOLDER_OF_CLASSES...`."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from edgefsl import EdgeFSLError, Encoder
from edgefsl.bundle import Bundle
from edgefsl_export import export_bundle

PRECISIONS = ("fp32", "int8")
ROUNDS = 20


def milliseconds_an_image(path: Path) -> dict[str, float]:
    """The median processor time of each precision. They take turns on a batch of four."""
    backends = {precision: Encoder(path, "cpu", precision).backend for precision in PRECISIONS}
    pixels, times = Bundle(path).probe_pixels[:4], np.empty((ROUNDS, len(PRECISIONS)))
    for row in times:
        for column, backend in enumerate(backends.values()):
            start = time.process_time()
            backend.embed(pixels)
            row[column] = time.process_time() - start
    return dict(zip(PRECISIONS, 1000 * np.median(times, axis=0) / len(pixels), strict=True))


backbones, *folders = sys.argv[1:]
with tempfile.TemporaryDirectory() as scratch:
    for backbone in backbones.split(","):
        for folder in map(Path, folders):
            try:
                path = export_bundle(backbone, Path(scratch, "model.bundle"), int8=folder)
            except EdgeFSLError as error:
                print(f"{backbone} on {folder.name}: {error}", flush=True)
                continue
            speeds = ", ".join(f"{name} {ms:.2f} ms" for name, ms in milliseconds_an_image(path).items())
            print(
                f"{backbone} on {folder.name}: {Bundle(path).manifest.provenance['int8']}; {speeds}",
                flush=True,
            )

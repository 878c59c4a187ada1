"""Inspect with anomalib: `with_anomalib.py patchcore|dino SIDE TASKS.json`. Prints one JSON line a task.

A task lists its `good` and its `queries`. The models have their default settings, but for PatchCore's
backbone, which is the smallest. They are called directly, without the cost of anomalib's training engine.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from anomalib.models import AnomalyDINO, Patchcore
from PIL import Image

method, side = sys.argv[1], int(sys.argv[2])
torch.set_grad_enabled(False)


def inspect(good: list[str], queries: list[str]) -> dict:
    lightning = Patchcore(backbone="resnet18") if method == "patchcore" else AnomalyDINO()
    transform, model = lightning.configure_pre_processor((side, side)).transform, lightning.model

    def run(frame: np.ndarray):
        return model(transform(torch.from_numpy(frame).permute(2, 0, 1)[None] / 255))

    start = time.process_time()
    model.eval().training = True  # it gathers patches, with the backbone's statistics frozen
    for path in good:
        run(np.array(Image.open(path).convert("RGB")))
    lightning.fit()
    model.eval()
    enrolling, scores, seconds = time.process_time() - start, [], []
    for path in queries:
        frame = np.array(Image.open(path).convert("RGB"))
        start = time.process_time()
        scores.append(float(run(frame).pred_score))
        seconds.append(time.process_time() - start)
    return {"scores": scores, "frame": float(np.median(seconds)), "enrolling": enrolling}


for task in json.loads(Path(sys.argv[3]).read_text()):
    print(json.dumps(inspect(**task)), flush=True)

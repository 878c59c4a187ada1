"""A plain OpenCV and onnxruntime loop: `with_opencv.py SUPPORT VIDEO MODEL.onnx FRAMES`. Prints labels."""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = len(os.sched_getaffinity(0))  # by default it ignores taskset
session = onnxruntime.InferenceSession(sys.argv[3], options, providers=["CPUExecutionProvider"])


def embed(bgr: np.ndarray) -> np.ndarray:
    # The default filter reads four pixels for each that it writes: quick, but it aliases.
    rgb = cv2.cvtColor(cv2.resize(bgr, (224, 224)), cv2.COLOR_BGR2RGB)
    pixels = ((rgb.astype(np.float32) / 255 - MEAN) / STD).transpose(2, 0, 1)
    feature = session.run(None, {"input": pixels[None]})[0][0]
    return feature / np.linalg.norm(feature)


classes = sorted(Path(sys.argv[1]).iterdir())
means = np.stack([np.mean([embed(cv2.imread(str(path))) for path in each.iterdir()], 0) for each in classes])
capture = cv2.VideoCapture(sys.argv[2])
for _ in range(int(sys.argv[4])):
    distances = np.linalg.norm(means - embed(capture.read()[1]), axis=1)
    print(classes[distances.argmin()].name, flush=True)

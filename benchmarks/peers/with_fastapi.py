"""A plain FastAPI and onnxruntime service: `with_fastapi.py SUPPORT MODEL.onnx PORT`."""

import io
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])

app = FastAPI()
session = onnxruntime.InferenceSession(sys.argv[2], providers=["CPUExecutionProvider"])


def embed(data: bytes) -> np.ndarray:
    image = Image.open(io.BytesIO(data)).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)
    pixels = ((np.asarray(image, np.float32) / 255 - MEAN) / STD).transpose(2, 0, 1)
    features = session.run(None, {"input": pixels[None]})[0][0]
    return features / np.linalg.norm(features)


folders = sorted(Path(sys.argv[1]).iterdir())
means = np.stack([np.mean([embed(path.read_bytes()) for path in one.iterdir()], axis=0) for one in folders])


@app.post("/predict")
def predict(image: UploadFile) -> dict[str, str]:
    return {"label": folders[np.linalg.norm(means - embed(image.file.read()), axis=1).argmin()].name}


uvicorn.run(app, port=int(sys.argv[3]), log_level="warning")

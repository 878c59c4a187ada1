"""Keeping chosen frames as files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from edgefsl._util.files import atomic_write
from edgefsl.images.sorting import label_folder, sort_into
from edgefsl.prediction import Prediction
from edgefsl.video.frames import Frame


@dataclass(frozen=True)
class FrameSaver:
    """Saves whole frames in one subfolder a label, so that they can be sorted by eye and enrolled."""

    folder: Path
    labels: Collection[str]
    statuses: Collection[str]

    def save_if_chosen(self, frame: Frame, prediction: Prediction) -> Path | None:
        if prediction.label not in self.labels and prediction.status not in self.statuses:
            return None
        content = frame.content()
        if isinstance(content, Path):
            return sort_into(self.folder, [(content, prediction.label)])[0]
        suffix, image_format = (".jpg", "JPEG") if content.dtype == np.uint8 else (".png", "PNG")
        name = f"{frame.captured:%Y%m%dT%H%M%S.%fZ}-{frame.number}{suffix}"
        path = self.folder / label_folder(prediction.label) / name
        with atomic_write(path) as stream:
            Image.fromarray(content).save(stream, image_format, quality=95)
        return path

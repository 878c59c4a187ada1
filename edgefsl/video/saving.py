"""Keeping frames as files."""

from pathlib import Path

import numpy as np
from PIL import Image

from edgefsl._util.files import atomic_write
from edgefsl.images.sorting import label_folder, sort_into
from edgefsl.video.frames import Frame


def save_frame(folder: Path, frame: Frame, label: str | None) -> Path:
    """Save a whole frame in the subfolder for its label, so that it can be sorted by eye and enrolled."""
    content = frame.content()
    if isinstance(content, Path):
        return sort_into(folder, [(content, label)])[0]
    suffix, image_format = (".jpg", "JPEG") if content.dtype == np.uint8 else (".png", "PNG")
    path = folder / label_folder(label) / f"{frame.captured:%Y%m%dT%H%M%S.%fZ}-{frame.number}{suffix}"
    with atomic_write(path) as stream:
        Image.fromarray(content).save(stream, image_format, quality=95)
    return path

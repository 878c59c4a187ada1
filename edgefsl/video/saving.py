"""Keeping chosen frames as files."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from edgefsl._util.files import atomic_write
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
        name = f"{frame.captured:%Y%m%dT%H%M%S.%fZ}-{frame.number}.jpg"
        path = self.folder / _subfolder(prediction.label) / name
        with atomic_write(path) as stream:
            frame.image().save(stream, "JPEG", quality=95)
        return path


def _subfolder(label: str | None) -> str:
    """A name that stays inside the folder, and that no other label, nor an unknown frame, can have."""
    if label is None:
        return "%unknown"
    escaped = label.replace("%", "%25").replace("/", "%2F").replace("\0", "%00")
    return "%2E" + escaped[1:] if escaped.startswith(".") else escaped

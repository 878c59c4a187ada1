"""Keeping chosen frames as files, one folder a label."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from edgefsl._util.files import atomic_write
from edgefsl.images.sorting import label_folder, sort_into
from edgefsl.prediction import Prediction
from edgefsl.station.results import Message, Result, Sink
from edgefsl.video.frames import Frame

MAX_WAITING = 32  # messages, each of which may hold a frame; beyond them the frame loop waits for the disk


class Saving:
    """Saves frames on its own thread, and then passes each message on, with the path in `saved`.

    Args:
        folder: The parent of the labels' folders.
        is_chosen: Whether to save the frame that gave a prediction.
        sinks: Those that get the messages afterwards, in order.
    """

    def __init__(self, folder: Path, is_chosen: Callable[[Prediction], bool], sinks: Sequence[Sink]) -> None:
        folder.mkdir(parents=True, exist_ok=True)  # fail now, not at the first defect
        self._folder, self._is_chosen, self._sinks = folder, is_chosen, sinks
        self._worker = ThreadPoolExecutor(1, "edgefsl saving")
        self._waiting: deque[Future[None]] = deque()

    def send(self, message: Message) -> None:
        """Raises the error of an earlier frame that could not be saved."""
        self._waiting.append(self._worker.submit(self._save, message))
        while self._waiting and (self._waiting[0].done() or len(self._waiting) > MAX_WAITING):
            self._waiting.popleft().result()

    def close(self) -> None:
        self._worker.shutdown()
        for future in self._waiting:
            future.result()

    def _save(self, message: Message) -> None:
        try:
            if isinstance(message, Result) and message.frame and self._is_chosen(message.prediction):
                path = save_frame(self._folder, message.frame, message.prediction.label)
                message = replace(message, saved=str(path))
        finally:  # a full disk must not hide the part
            for sink in self._sinks:
                sink.send(message)


def save_frame(folder: Path, frame: Frame, label: str | None) -> Path:
    """Save a whole frame in the subfolder for its label, so that it can be sorted by eye and enrolled."""
    content, moment = frame.content(), f"{frame.captured:%Y%m%dT%H%M%S.%fZ}"
    if isinstance(content, Path):
        return sort_into(folder, [(content, label)])[0]
    if isinstance(content, bytes):
        path = folder / label_folder(label) / Path(frame.name).name
        if path.exists() and path.read_bytes() != content:  # a camera may give every image one name
            path = path.with_stem(f"{path.stem}-{moment}")
        with atomic_write(path) as stream:
            stream.write(content)
        return path
    suffix, image_format = (".jpg", "JPEG") if content.dtype == np.uint8 else (".png", "PNG")
    path = folder / label_folder(label) / f"{moment}-{frame.number}{suffix}"
    with atomic_write(path) as stream:
        Image.fromarray(content).save(stream, image_format, quality=95)
    return path

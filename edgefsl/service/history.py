"""The recent events, each with its frame, kept on disk under a cap."""

import json
import logging
import re
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from edgefsl.errors import ImageError
from edgefsl.images import NamedImage, read_image
from edgefsl.prediction import Prediction
from edgefsl.reporting.overlays import jpeg_of, overlay
from edgefsl.service import limits
from edgefsl.support.packing import pack, unpack
from edgefsl.support.support_set import SupportSet

log = logging.getLogger(__name__)

SUFFIXES = ("json", "view.jpg", "jpg", "png", "npy.z")  # the record, the view, and the forms of a frame
VIEW_SIDE = 480
OVERHEAD_BYTES = 4 * 4096  # three files each round up to a block, and the JSON has more than the record


@dataclass(frozen=True)
class KeptEvent:
    """An event on disk: this as JSON, its frame, and a view of the roi under the heat map."""

    id: str  # in the order of time
    record: dict[str, Any]  # as the event stream gave it
    certainty: list[float]  # sorts as `Prediction.certainty`
    false_rejects: float  # the rate that its anomaly was scaled for
    nearest: str  # the id of the example that was most like it
    suffix: str  # of the frame's file
    size: tuple[int, int]
    disk_bytes: int
    example: str | None = None  # the id of the example that was made of it


class History:
    """Keeps the newest events that fit. It works from any thread, and touches no file that it did not name.

    Args:
        folder: Where they are kept. It is made for the first event.
        max_bytes: The most that they take on disk.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder, self._max_bytes = folder, max_bytes
        self._lock = threading.Lock()
        self._events: dict[str, KeptEvent] = {}
        self._is_failing = False
        self._load()

    @property
    def events(self) -> list[KeptEvent]:
        """Oldest first."""
        return list(self._events.values())

    @property
    def disk_bytes(self) -> int:
        return sum(event.disk_bytes for event in self.events)

    def keep(
        self, record: dict[str, Any], image: NamedImage, prediction: Prediction, support: SupportSet
    ) -> str | None:
        """Store an event, and return its id. If that fails, return None: the event must still be sent."""
        if prediction.nearest is None or not self._max_bytes:
            return None
        try:
            decoded = read_image(image)
            suffix, content = pack(image.content, decoded)
            shown = overlay(NamedImage(image.name, decoded), prediction, support.example_framing, VIEW_SIDE)
            view = jpeg_of(shown)
            event = KeptEvent(
                id=f"{time.time_ns():016x}",
                record=record,
                certainty=list(prediction.certainty),
                false_rejects=support.settings.false_rejects,
                nearest=prediction.nearest.id,
                suffix=suffix,
                size=decoded.size,
                disk_bytes=len(content) + len(view) + len(json.dumps(record)) + OVERHEAD_BYTES,
            )
            if event.disk_bytes > self._max_bytes:
                return None
            self._write(event, {suffix: content, "view.jpg": view})
        except (ImageError, OSError) as error:
            if not self._is_failing:
                log.warning("Events' frames cannot be kept: %s", error)
            self._is_failing = True
            return None
        self._is_failing = False
        return event.id

    def view(self, event_id: str) -> bytes:
        """A JPEG of what the classifier looked at, under its heat map."""
        with self._lock:
            return self._path(self._event(event_id).id, "view.jpg").read_bytes()

    def image(self, event_id: str) -> NamedImage:
        """An event's whole frame, at full size."""
        with self._lock:
            event = self._event(event_id)
            content: Any = self._path(event.id, event.suffix).read_bytes()
        if event.suffix == "npy.z":
            content = unpack(event.suffix, content, event.size, None)
        return NamedImage(f"event {event_id}", content)

    def mark_taught(self, event_id: str, example_id: str) -> None:
        """Note the example that was made of an event. It stays an example if this fails."""
        with self._lock, suppress(HTTPException, OSError):
            self._write_record(replace(self._event(event_id), example=example_id))

    def _path(self, event_id: str, suffix: str) -> Path:
        return self._folder / f"event-{event_id}.{suffix}"

    def _event(self, event_id: str) -> KeptEvent:
        if event_id not in self._events:
            raise HTTPException(404, f"the event {event_id} is not kept")
        return self._events[event_id]

    def _write(self, event: KeptEvent, images: dict[str, bytes]) -> None:
        with self._lock:
            self._make_room(event.disk_bytes, 1)
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                for suffix, content in images.items():
                    self._path(event.id, suffix).write_bytes(content)
                self._write_record(event)
            except OSError:
                self._delete(event.id)
                raise

    def _write_record(self, event: KeptEvent) -> None:
        self._path(event.id, "json").write_text(json.dumps(asdict(event)))
        self._events[event.id] = event

    def _delete(self, event_id: str) -> None:
        for suffix in SUFFIXES:
            self._path(event_id, suffix).unlink(missing_ok=True)
        self._events.pop(event_id, None)

    def _make_room(self, disk_bytes: int, count: int) -> None:
        excess = self.disk_bytes + disk_bytes - self._max_bytes
        for oldest in self.events:
            if excess <= 0 and len(self._events) + count <= limits.MAX_KEPT_EVENTS:
                return
            excess -= oldest.disk_bytes
            self._delete(oldest.id)

    def _load(self) -> None:
        """Read an earlier run's events, and delete what is left of any that a power cut interrupted."""
        names = (re.match(r"event-([0-9a-f]{16})\.", path.name) for path in self._folder.glob("event-*"))
        for event_id in sorted({name[1] for name in names if name}):
            with suppress(FileNotFoundError, TypeError, ValueError):
                event = KeptEvent(**json.loads(self._path(event_id, "json").read_bytes()))
                if event.id == event_id and self._path(event_id, event.suffix).is_file():
                    self._events[event_id] = event
                    continue
            self._delete(event_id)
        self._make_room(0, 0)

"""Unlabelled images: embedding them in the background, grouping them, and choosing which to ask about."""

import hashlib
import logging
import os
import re
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from fastapi import HTTPException

from edgefsl._util.files import atomic_write
from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.images import Framing, NamedImage, as_sources
from edgefsl.service import limits
from edgefsl.service.broadcast import Broadcast
from edgefsl.service.schemas import Change, Counts, Group, ImageInfo, Question
from edgefsl.service.teacher import Teacher
from edgefsl.solvers.pool import Pool
from edgefsl.support.example import example_id

log = logging.getLogger(__name__)

UPLOAD_NAME = re.compile(r"upload-[0-9a-f]{12}-[\w.-]*")
CHUNK = 16  # images embedded at a time, so that queries never wait long for the encoder
PROGRESS_STEP = 4 * CHUNK
SHOWN_MEMBERS = 8


@dataclass(eq=False)
class Entry:
    """One image. It has a label for as long as an example that was made of it exists."""

    path: Path
    is_upload: bool
    framing: Framing | None = None  # the crop and intensity window that it was last read with
    pooled: np.ndarray | None = None  # None if it could not be read
    example: str | None = None  # its id as an example, once that is known

    @property
    def info(self) -> ImageInfo:
        name = self.path.name.split("-", 2)[2] if self.is_upload else self.path.name
        return ImageInfo(id=hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16], name=name)


class Unlabelled:
    """The images of `--unlabelled`, and uploaded ones. It works from any thread.

    Args:
        teacher: Gives the encoder and the examples, and takes the labels.
        paths: The user's own images, which are only read.
        folder: Where uploads are kept. It is made for the first one.
        max_bytes: The most that uploads take on disk.
        broadcast: Where to announce that images have been embedded or removed.
    """

    def __init__(
        self, teacher: Teacher, paths: Sequence[Path], folder: Path, max_bytes: int, broadcast: Broadcast
    ) -> None:
        if (count := len(paths)) > limits.MAX_UNLABELLED:
            raise InputError(f"{count:,} unlabelled images are over the limit of {limits.MAX_UNLABELLED:,}")
        self._teacher, self._folder, self._max_bytes, self._broadcast = teacher, folder, max_bytes, broadcast
        uploads = [path for path in sorted(folder.glob("upload-*")) if UPLOAD_NAME.fullmatch(path.name)]
        entries = [Entry(path, False) for path in paths] + [Entry(path, True) for path in uploads]
        self._entries = {entry.info.id: entry for entry in entries}
        self.disk_bytes = sum(path.stat().st_size for path in uploads)
        self._lock = threading.Lock()  # for the uploads' files
        self._pool: tuple[object, Pool] | None = None
        self._closed = False
        self._wanted = threading.Event()  # set when there may be images to embed
        self._wanted.set()
        self._thread = threading.Thread(target=self._embed_when_wanted, name="edgefsl embedder", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._entries)

    def entry(self, image_id: str) -> Entry:
        if (entry := self._entries.get(image_id)) is None:
            raise HTTPException(404, f"there is no unlabelled image with the id {image_id}")
        return entry

    def counts(self) -> Counts:
        entries, ready, waiting = list(self._entries.values()), self._ready(), len(self._waiting())
        if waiting:  # after a change of region, they are embedded again only once somebody looks
            self._wanted.set()
        return Counts(
            images=len(ready),
            labelled=sum(example is not None for example in self._example_ids(ready)),
            waiting=waiting,
            unreadable=sum(entry.framing is not None and entry.pooled is None for entry in entries),
            uploads=sum(entry.is_upload for entry in entries),
        )

    def add_upload(self, upload: NamedImage) -> ImageInfo:
        """Keep an uploaded file. One that cannot be read raises ImageError."""
        self._teacher.support.example_framing.read(upload, 1)
        digest, safe_name = hashlib.sha256(upload.content).hexdigest(), re.sub(r"[^\w.-]", "_", upload.name)
        entry = Entry(self._folder / f"upload-{digest[:12]}-{safe_name[-50:]}", is_upload=True)
        with self._lock:
            if entry.info.id not in self._entries:
                self._check_room(len(upload.content))
                with atomic_write(entry.path) as file:
                    file.write(upload.content)
                self.disk_bytes += len(upload.content)
                self._entries[entry.info.id] = entry
        self._wanted.set()
        return entry.info

    def remove_uploads(self) -> None:
        with self._lock:
            for image_id in [image_id for image_id, entry in self._entries.items() if entry.is_upload]:
                self._entries[image_id].path.unlink(missing_ok=True)
                del self._entries[image_id]
            self.disk_bytes = 0
        self._broadcast.publish({"type": "unlabelled"})

    def groups(self) -> list[Group]:
        if not (entries := self._ready()):
            return []
        pool, labels = self._pool_of(entries)
        return [
            Group(size=len(rows), label=label, members=[entries[row].info for row in rows[:SHOWN_MEMBERS]])
            for rows, label in pool.groups(labels)
        ]

    def question(self, skip: set[str]) -> Question | None:
        """The image whose label would teach most, and a guess at that label. `skip` has ids to pass over."""
        if not (entries := self._ready()):
            return None
        pool, labels = self._pool_of(entries)
        skipped = {self._entries.get(image_id) for image_id in skip}
        rows = pool.questions(labels, skip=[row for row, entry in enumerate(entries) if entry in skipped])
        return Question(**dict(entries[rows[0]].info), guess=pool.guesses(labels)[rows[0]]) if rows else None

    def label(self, image_ids: Iterable[str], label: str) -> Change:
        entries = [self.entry(image_id) for image_id in image_ids]
        change = self._teacher.add(label, [entry.path for entry in entries])
        by_name = {example.name: example.id for example in change.examples}
        for entry in entries:  # a copy of an existing example keeps that example's name, so hash it
            entry.example = by_name.get(str(entry.path)) or example_id(entry.path)
        return change

    def close(self) -> None:
        self._closed = True
        self._wanted.set()
        self._thread.join()

    def _check_room(self, size: int) -> None:
        if len(self._entries) >= limits.MAX_UNLABELLED:
            raise HTTPException(507, f"the limit is {limits.MAX_UNLABELLED:,} unlabelled images")
        if self.disk_bytes + size > self._max_bytes:
            megabytes = self._max_bytes / limits.MEGABYTE
            raise HTTPException(507, f"uploads may take {megabytes:g} MB: remove them, or raise --max-disk")

    def _waiting(self) -> list[Entry]:
        framing = self._teacher.support.example_framing
        return [entry for entry in list(self._entries.values()) if entry.framing != framing]

    def _ready(self) -> list[Entry]:
        framing = self._teacher.support.example_framing
        entries = list(self._entries.values())
        return [entry for entry in entries if entry.framing == framing and entry.pooled is not None]

    def _example_ids(self, entries: list[Entry]) -> list[str | None]:
        """The id of the example that each image has become, or None."""
        examples = self._teacher.support.examples
        ids, by_name = {one.id for one in examples}, {one.name: one.id for one in examples}
        return [one.example if one.example in ids else by_name.get(str(one.path)) for one in entries]

    def _pool_of(self, entries: list[Entry]) -> tuple[Pool, list[str | None]]:
        """The pool of `entries` and then of the other examples, with a label or None for each row."""
        support, ids = self._teacher.support, self._example_ids(entries)
        labels = {example.id: example.label for example in support.examples}
        rows = dict(zip(labels, support.features.pooled, strict=True))
        others = sorted(labels.keys() - ids)
        key, cached = (entries, others, support.example_framing), self._pool
        if cached is None or cached[0] != key:  # it is slow to build, and labels don't change it
            features = [entry.pooled for entry in entries] + [rows[example] for example in others]
            cached = self._pool = key, Pool(np.array(features))
        return cached[1], [example and labels.get(example) for example in [*ids, *others]]

    def _embed_when_wanted(self) -> None:
        while self._wanted.wait() and not self._closed:
            self._wanted.clear()
            waiting = self._waiting()
            for start in range(0, len(waiting), CHUNK):
                if self._closed:
                    return
                self._embed(waiting[start : start + CHUNK])
                if start % PROGRESS_STEP == 0 or start + CHUNK >= len(waiting):
                    self._broadcast.publish({"type": "unlabelled"})

    def _embed(self, entries: list[Entry]) -> None:
        classifier = self._teacher.classifier
        framing, sources = classifier.support.example_framing, as_sources([entry.path for entry in entries])
        pooled = {}
        try:
            encoding = classifier.encoder.encode(sources, framing, keep_going=True)
            pooled = dict(zip(encoding.indices, encoding.features.pooled, strict=True))
            for error in encoding.errors.values():
                log.warning("%s", error)
        except EdgeFSLError as error:
            log.warning("%d unlabelled images are left out: %s", len(entries), error)
        for index, entry in enumerate(entries):
            entry.pooled, entry.framing = pooled.get(index), framing

"""Unlabelled images: embedding them in the background, grouping them, and choosing which to ask about."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import HTTPException

from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.images import Framing, NamedImage, as_sources
from edgefsl.labelling.pool import Pool
from edgefsl.service import limits
from edgefsl.service.edits import Draft, Outcome
from edgefsl.service.schemas import Counts, GroupInfo, ImageInfo, LabelledImage, Question
from edgefsl.service.uploads import UploadFolder, original_name
from edgefsl.station.station import Station
from edgefsl.support.example import example_id
from edgefsl.support.support_set import SupportSet

log = logging.getLogger(__name__)

CHUNK = 16  # images embedded at a time, so that queries never wait long for the encoder
PROGRESS_STEP = 4 * CHUNK
SHOWN_MEMBERS = 8


@dataclass(eq=False)
class UnlabelledImage:
    """One image. It has a label for as long as an example that was made of it exists."""

    path: Path
    is_upload: bool
    framing: Framing | None = None  # the crop and intensity window that it was last read with
    pooled: np.ndarray | None = None  # None if it could not be read
    example: str | None = None  # its id as an example, once that is known

    @cached_property
    def info(self) -> ImageInfo:
        name = original_name(self.path) if self.is_upload else self.path.name
        return ImageInfo(id=hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16], name=name)


class Unlabelled:
    """The images of `--unlabelled`, and uploaded ones. It works from any thread.

    Args:
        station: Gives the encoder and the examples.
        paths: The user's own images, which are only read.
        folder: Where uploads are kept. It is made for the first one.
        max_bytes: The most that uploads take on disk.
        announce: Publishes the news that images have been embedded or removed.
    """

    def __init__(
        self,
        station: Station,
        paths: Sequence[Path],
        folder: Path,
        max_bytes: int,
        announce: Callable[[dict[str, Any]], None],
    ) -> None:
        if (count := len(paths)) > limits.MAX_UNLABELLED:
            raise InputError(f"{count:,} unlabelled images are over the limit of {limits.MAX_UNLABELLED:,}")
        self._station, self._uploads, self._announce = station, UploadFolder(folder, max_bytes), announce
        entries = [UnlabelledImage(path, False) for path in paths] + [
            UnlabelledImage(path, True) for path in self._uploads.sizes
        ]
        self._entries = {entry.info.id: entry for entry in entries}
        self.revision = 0  # rises when images are embedded or removed
        self._pool: tuple[object, Pool] | None = None
        self._closed = False
        self._wanted = threading.Event()  # set when there may be images to embed
        self._wanted.set()
        self._thread = threading.Thread(target=self._embed_when_wanted, name="edgefsl embedder", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def disk_bytes(self) -> int:
        return self._uploads.disk_bytes

    def entry(self, image_id: str) -> UnlabelledImage:
        if (entry := self._entries.get(image_id)) is None:
            raise HTTPException(404, f"there is no unlabelled image with the id {image_id}")
        return entry

    def counts(self) -> Counts:
        entries, ready, waiting = list(self._entries.values()), self._ready(), len(self._waiting())
        if waiting:  # after a change of region, they are embedded again only once somebody looks
            self._wanted.set()
        return Counts(
            images=len(ready),
            labelled=sum(example is not None for example in _example_ids(ready, self._support)),
            waiting=waiting,
            unreadable=sum(entry.framing is not None and entry.pooled is None for entry in entries),
            uploads=sum(entry.is_upload for entry in entries),
        )

    def add_upload(self, upload: NamedImage) -> tuple[ImageInfo, bool]:
        """Keep an uploaded file, and say whether it is new. One that cannot be read raises ImageError."""
        if len(self._entries) >= limits.MAX_UNLABELLED:
            raise HTTPException(507, f"the limit is {limits.MAX_UNLABELLED:,} unlabelled images")
        self._support.example_framing.read(upload, 1)
        entry = UnlabelledImage(self._uploads.keep(upload), is_upload=True)
        is_new = self._entries.setdefault(entry.info.id, entry) is entry
        self._wanted.set()
        return entry.info, is_new

    def remove_uploads(self) -> None:
        for image_id, entry in self._entries.copy().items():
            if entry.is_upload:
                self._entries.pop(image_id, None)
        self._uploads.clear()
        self._note_change()

    def labelled(self) -> list[LabelledImage]:
        """Each image that has been read, with its label if it has one, and the likeliest class."""
        if not (entries := self._ready()):
            return []
        pool, labels = self._pool_of(entries)
        rows = zip(entries, labels, pool.guesses(labels), strict=False)  # the pool's other rows are examples
        return [LabelledImage(**dict(one.info), label=label, guess=guess) for one, label, guess in rows]

    def groups(self) -> list[GroupInfo]:
        if not (entries := self._ready()):
            return []
        pool, labels = self._pool_of(entries)
        return [
            GroupInfo(
                size=len(rows),
                label=label,
                members=[entries[row].info for row in rows[:SHOWN_MEMBERS]],
                images=[entries[row].info.id for row in rows],
            )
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

    def label(self, draft: Draft, image_ids: Sequence[str], label: str) -> Outcome:
        entries = [self.entry(image_id) for image_id in image_ids]
        outcome = draft.add(label, as_sources([entry.path for entry in entries]))
        by_name = {example.name: example.id for example in outcome.examples}
        for entry in entries:  # a copy of an existing example keeps that example's name, so hash it
            entry.example = by_name.get(str(entry.path)) or example_id(entry.path)
        return outcome

    def close(self) -> None:
        self._closed = True
        self._wanted.set()
        self._thread.join()

    @property
    def _support(self) -> SupportSet:
        return self._station.fitted.support

    def _note_change(self) -> None:
        self.revision += 1
        self._announce({"type": "unlabelled"})

    def _waiting(self) -> list[UnlabelledImage]:
        framing = self._support.example_framing
        return [entry for entry in list(self._entries.values()) if entry.framing != framing]

    def _ready(self) -> list[UnlabelledImage]:
        framing = self._support.example_framing
        entries = list(self._entries.values())
        return [entry for entry in entries if entry.framing == framing and entry.pooled is not None]

    def _pool_of(self, entries: list[UnlabelledImage]) -> tuple[Pool, list[str | None]]:
        """The pool of `entries` and then of the other examples, with a label or None for each row."""
        support = self._support
        ids, labels = _example_ids(entries, support), {one.id: one.label for one in support.examples}
        rows = {
            support.examples[owner].id: row
            for owner, row in zip(support.owners, support.features.pooled, strict=True)
        }
        others = sorted(labels.keys() - ids)
        key, cached = (entries, others, support.layout_key), self._pool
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
                    self._note_change()

    def _embed(self, entries: list[UnlabelledImage]) -> None:
        fitted = self._station.fitted
        framing, sources = fitted.support.example_framing, as_sources([entry.path for entry in entries])
        pooled = {}
        try:
            encoding = fitted.encoder.encode(sources, framing, keep_going=True)
            pooled = dict(zip(encoding.indices, encoding.features.pooled, strict=True))
            for error in encoding.errors.values():
                log.warning("%s", error)
        except EdgeFSLError as error:
            log.warning("%d unlabelled images are left out: %s", len(entries), error)
        for index, entry in enumerate(entries):
            entry.pooled, entry.framing = pooled.get(index), framing


def _example_ids(entries: list[UnlabelledImage], support: SupportSet) -> list[str | None]:
    """The id of the example that each image has become, or None."""
    ids, by_name = {one.id for one in support.examples}, {one.name: one.id for one in support.examples}
    return [one.example if one.example in ids else by_name.get(str(one.path)) for one in entries]

"""The thread that writes the log, and what waits for it in memory."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from edgefsl.station.log.images import encode
from edgefsl.station.log.migration import migrate
from edgefsl.station.log.rows import FILE_NAME, LogRow
from edgefsl.station.log.store import Store
from edgefsl.station.results import Result

logger = logging.getLogger(__name__)

MAX_UNWRITTEN_ROWS = 10_000
MAX_UNWRITTEN_IMAGES = 32
RETRY_SECONDS = 1.0


class Writer:
    """Writes rows at once and images between them, and tries again for as long as the disk fails.

    Hold `changed` to use `rows`, `images` or `outboxes`.
    """

    def __init__(self, folder: Path | None, max_bytes: int) -> None:
        self.changed = threading.Condition()
        self.rows: dict[int, LogRow] = {}  # not yet on disk, oldest first
        self.images: dict[int, tuple[LogRow, Result]] = {}  # likewise
        self.outboxes: dict[str, deque[int]] = {}  # the events that wait for each receiver
        self.fault: str | None = None
        self.lost = self.used_bytes = 0
        self.store: Store | None = None
        self._folder, self._max_bytes = folder, max_bytes
        self._receivers: dict[int, set[str]] = {}  # of each unwritten row
        self._delivered: set[tuple[int, str]] = set()  # not yet noted on disk
        self._backlog: list[tuple[int, str]] = []  # what earlier runs left waiting
        self._is_closing = self._is_failing = False
        self._thread = threading.Thread(target=self._run, name="edgefsl log", daemon=True)
        if folder:
            self._attempt()
            self._thread.start()

    def add(self, row: LogRow, result: Result | None) -> None:
        """Queue a row, and the images of `result`."""
        with self.changed:
            self.rows[row.id], self._receivers[row.id] = row, set(self.outboxes)
            for outbox in self.outboxes.values():
                outbox.append(row.id)
            if len(self.rows) > MAX_UNWRITTEN_ROWS:
                self._forget(oldest := next(iter(self.rows)))
                self._delivered -= {(oldest, receiver) for receiver in self.outboxes}
                self.lost += bool(self._folder)
            if result and self._folder:
                self.images[row.id] = row, result
                if len(self.images) > MAX_UNWRITTEN_IMAGES:
                    del self.images[min(self.images, key=lambda event: self.images[event][0].is_reject)]
            self.changed.notify_all()

    def open_outbox(self, receiver: str) -> deque[int]:
        with self.changed:
            self.outboxes[receiver] = deque()
            self._hand_out_backlog()
            return self.outboxes[receiver]

    def note_delivered(self, event: int, receiver: str) -> None:
        with self.changed:
            self._receivers.get(event, set()).discard(receiver)
            if self.store:
                self._delivered.add((event, receiver))
            self.changed.notify_all()

    def wait_until(self, is_written: Callable[[], bool], timeout: float | None) -> None:
        """Wait for the thread, unless the disk fails."""
        with self.changed:
            self.changed.wait_for(lambda: is_written() or self._is_failing or not self._folder, timeout)

    def close(self) -> None:
        with self.changed:
            self._is_closing = True
            self.changed.notify_all()
        if self._folder:
            self._thread.join()
            if lost := self.lost + len(self.rows):
                logger.warning("%d events could not be written to the log in %s", lost, self._folder)
        if self.store:
            self.store.close()

    def _has_work(self) -> bool:
        return bool(
            self.rows or self.images or self._delivered or (self.store and self.store.is_deleting_rows)
        )

    def _run(self) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(
                    lambda: self._is_closing or (self._has_work() and not self._is_failing),
                    RETRY_SECONDS if self.fault else None,
                )
                is_closing = self._is_closing
            self._attempt()
            if is_closing and (self._is_failing or not self._has_work()):
                return

    def _attempt(self) -> None:
        try:
            fault, is_failing = self._write(), False
        except (OSError, sqlite3.Error) as error:
            cause = getattr(error, "strerror", None) or error
            fault, is_failing = f"the log in {self._folder} cannot be written: {cause}", True
        if fault != self.fault:
            logger.log(logging.WARNING if fault else logging.INFO, "%s", fault or "The log is written again")
        with self.changed:
            self.fault, self._is_failing = fault, is_failing
            self.changed.notify_all()

    def _write(self) -> str | None:
        """Write the rows that wait, and one result's images. Returns why images are left out, if they are."""
        if self.store and not (self.store.folder / FILE_NAME).exists():  # deleted, or its card taken out
            self.store.close()
            self.store = None
        store = self.store or self._open()
        has_room = store.keep_disk_spare()
        with self.changed:
            rows, delivered = list(self.rows.values()), set(self._delivered)
            waiting = [(row.id, receiver) for row in rows for receiver in self._receivers[row.id]]
            # Rejects first, so that passes cannot keep them waiting until they are given up.
            chosen = max(self.images.values(), key=lambda image: image[0].is_reject, default=None)
        store.write(rows, waiting, delivered)
        store.keep_to_budget()
        with self.changed:
            self._delivered -= delivered
            for row in rows:
                self._forget(row.id)
            self.changed.notify_all()
        try:
            if chosen and has_room:
                _write_images(store, *chosen)
        finally:
            with self.changed:
                self.images.pop(chosen[0].id if chosen else 0, None)
        self.used_bytes = store.used_bytes
        return None if has_room else f"the disk of {self._folder} is nearly full, so no images are kept"

    def _open(self) -> Store:
        assert self._folder
        store = Store(self._folder, self._max_bytes)
        try:
            migrate(store)
            store.reconcile()
            backlog = store.waiting()
        except BaseException:
            store.close()
            raise
        with self.changed:
            self.store, self._backlog = store, backlog
            self._hand_out_backlog()
        return store

    def _hand_out_backlog(self) -> None:
        for event, receiver in reversed(self._backlog):
            if receiver in self.outboxes:
                self.outboxes[receiver].appendleft(event)
        self._backlog = [pair for pair in self._backlog if pair[1] not in self.outboxes]

    def _forget(self, event: int) -> None:
        self.rows.pop(event, None)
        self._receivers.pop(event, None)


def _write_images(store: Store, row: LogRow, result: Result) -> None:
    try:
        images = encode(result)
    except Exception as error:  # the row matters more, so no image may stop the log
        logger.log(
            logging.DEBUG if result.prediction.error else logging.WARNING, "No image is kept: %s", error
        )
    else:
        store.write_images(row, images)

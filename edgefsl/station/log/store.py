"""Writing the log's rows and images, within its share of the disk."""

import json
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from edgefsl.images.resize import Size
from edgefsl.station.log.images import VIEW_SUFFIX, Encoded, ImageFiles, disk_bytes, private
from edgefsl.station.log.rows import FILE_NAME, FORMAT, SCHEMA, LogRow, connect, series_id

PAGE_BYTES = 4096
MAX_JOURNAL_BYTES = 4_000_000
JOURNAL_OVERHEAD_BYTES = 100_000  # its index, and the pages that even a small transaction rewrites
SPARE_BYTES = 16_000_000  # that images leave free on the disk, for rows and for saving the classifier
ROWS_DELETED_SHARE = 0.1  # of the budget, so that new images find room again
ROWS_A_STEP = 2000  # deleted in one transaction, which new rows wait for


class Store:
    """The writer's side of the log, for one thread. Its methods raise sqlite3.Error and OSError.

    Args:
        folder: The data folder. It is made if need be.
        max_bytes: The most that the database, its journal and the images take together.
    """

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder, self.files = folder, ImageFiles(folder)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not (folder / FILE_NAME).exists():  # SQLite gives its journal the same mode
            os.close(private(folder / FILE_NAME, os.O_CREAT))
        journal_bytes = min(max(max_bytes // 16, PAGE_BYTES), MAX_JOURNAL_BYTES)
        # The journal is emptied only after the transaction that takes it past its size.
        self._budget = max_bytes - 2 * journal_bytes - JOURNAL_OVERHEAD_BYTES
        self.is_deleting_rows = False
        self._database = connect(folder)
        try:
            if (found := self._value("PRAGMA user_version")) > FORMAT:
                raise OSError(f"it has format {found}, which needs a newer edgefsl")
            self._database.executescript(
                f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                f"PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {journal_bytes};"
                f"PRAGMA wal_autocheckpoint = {journal_bytes // PAGE_BYTES}; {'' if found else SCHEMA}"
            )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    @property
    def used_bytes(self) -> int:
        return self._row_bytes + self._value("SELECT sum(total) FROM image_bytes")

    def waiting(self) -> list[tuple[int, str]]:
        """The events that are still to be delivered, each with its receiver, oldest first."""
        return self._database.execute("SELECT event, receiver FROM outbox ORDER BY event").fetchall()

    def write(
        self,
        rows: Iterable[LogRow],
        waiting: Iterable[tuple[int, str]] = (),
        delivered: Iterable[tuple[int, str]] = (),
    ) -> None:
        """Add rows, and add and remove the (event, receiver) pairs that wait, in one transaction."""
        with self._database as database:
            for row in rows:
                series, review = series_id(database, row.series), json.dumps(row.review)
                fields = row.id, row.time, series, row.serial, review, row.record
                database.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?)", fields)
            database.executemany("INSERT OR IGNORE INTO outbox VALUES (?, ?)", waiting)
            database.executemany("DELETE FROM outbox WHERE event = ? AND receiver = ?", delivered)

    def write_images(self, row: LogRow, images: Encoded) -> None:
        """Keep a row's images, unless only deleting what matters more would make room for them."""
        size = disk_bytes(len(images.frame), len(images.view))
        expendable = self._value("SELECT sum(total) FROM image_bytes WHERE is_reject <= ?", row.is_reject)
        excess = self.used_bytes + size - self._budget
        if excess > expendable or not self._value("SELECT count(*) FROM events WHERE id = ?", row.id):
            return
        self._delete_oldest_images(excess, rejects_too=row.is_reject)
        try:
            self.files.write(row.id, images)
            self.list_images(row, size, images.suffix, images.size)
        except BaseException:
            self.files.delete(row.id, images.suffix)
            raise

    def list_images(self, row: LogRow, length: int, suffix: str, size: Size) -> None:
        """Note that a row's images are on disk."""
        with self._database as database:
            fields = row.id, row.is_reject, length, suffix, *size
            database.execute("INSERT OR IGNORE INTO images VALUES (?, ?, ?, ?, ?, ?)", fields)

    def keep_to_budget(self) -> None:
        """Delete the images of passes, then of rejects, then rows. Repeat it while `is_deleting_rows`."""
        self._delete_oldest_images(self.used_bytes - self._budget, rejects_too=True)
        if self._row_bytes > self._budget or self.is_deleting_rows:
            count = min(max(self._row_bytes // PAGE_BYTES // 10, 1), ROWS_A_STEP)
            last = self._value("SELECT max(id) FROM (SELECT id FROM events ORDER BY id LIMIT ?)", count)
            self._delete_images(self._all("SELECT event, suffix FROM images WHERE event <= ?", last))
            with self._database as database:
                database.execute("DELETE FROM events WHERE id <= ?", [last])
                database.execute("DELETE FROM outbox WHERE event <= ?", [last])
            self.is_deleting_rows = bool(last) and self._row_bytes > (1 - ROWS_DELETED_SHARE) * self._budget

    def keep_disk_spare(self) -> bool:
        """Give up the images of passes if the disk is nearly full. Returns whether that was enough.

        Rejects' images stay, since the program that fills the disk may take whatever is freed.
        """
        disk = shutil.disk_usage(self.folder)
        missing = min(SPARE_BYTES, disk.total // 10) - disk.free
        return self._delete_oldest_images(missing, rejects_too=False) >= missing

    def reconcile(self) -> None:
        """Delete the files with no row, and the rows with no file, that a kill may have left."""
        listed, known = self.files.listed(), self._all("SELECT event, suffix FROM images")
        whole = {event for event, suffix in known if {(event, suffix), (event, VIEW_SUFFIX)} <= listed}
        self._delete_images([(event, suffix) for event, suffix in {*known, *listed} if event not in whole])

    def _delete_oldest_images(self, length: int, rejects_too: bool) -> int:
        """Free `length` bytes if there are that many, and return how many were freed."""
        query = "SELECT event, suffix, bytes FROM images WHERE is_reject <= ? ORDER BY is_reject, event"
        oldest, freed = [], 0
        for event, suffix, size in self._database.execute(query, [rejects_too]):
            if freed >= length:
                break
            oldest.append((event, suffix))
            freed += size
        self._delete_images(oldest)
        return freed

    def _delete_images(self, images: Sequence[tuple[int, str]]) -> None:
        for event, suffix in images:  # files first: on a full disk, that makes room for the transaction
            self.files.delete(event, suffix)
        with self._database as database:
            database.executemany("DELETE FROM images WHERE event = ?", [[event] for event, _ in images])

    @property
    def _row_bytes(self) -> int:
        return self._value("PRAGMA page_count") * PAGE_BYTES

    def _value(self, query: str, *values: object) -> int:
        return self._all(query, *values)[0][0]

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._database.execute(query, values).fetchall()

"""Log: the sink that keeps a station's events, and answers questions about them."""

import heapq
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from edgefsl.errors import EdgeFSLError, InputError
from edgefsl.images import NamedImage
from edgefsl.station.log import queries
from edgefsl.station.log.images import VIEW_SUFFIX, ImageFiles, NotKept
from edgefsl.station.log.queries import Count, Entry, Period, Query, Reader
from edgefsl.station.log.rows import SCHEMA, LogRow, ReviewData, connect
from edgefsl.station.log.writer import Writer
from edgefsl.station.results import ClassifierNotice, Message, Result

EVENT_ID = re.compile("[0-7][0-9a-f]{15}")
MAX_RECENT = 1000
CLASS_MEMBERS = 8  # examples that stand for a class, which is followed through a rename while one is left
READ_WAIT_SECONDS = 10  # for the events that were sent before the read


class Log:
    """Keeps every event but frames and changes of the classifier. It works from any thread.

    A disk that fails or is full raises nothing: `fault` says so, and events wait in memory.

    Args:
        folder: The data folder.
        max_bytes: The most that the log takes there. With 0, or no folder, nothing is kept.
        images: Whether to keep the results' images.
    """

    def __init__(self, folder: Path | None, max_bytes: int, images: bool = True) -> None:
        self._writer = Writer(folder if max_bytes else None, max_bytes)
        self._keeps_images = images
        self.last_result: Result | None = None  # reading it needs no disk
        self._served: tuple[str | None, dict[str, str]] = None, {}  # the recipe, and its examples' labels
        self._members: dict[tuple[str, str | None], list[str]] = {}  # by classifier and label

    def send(self, message: Message) -> None:
        if isinstance(message, ClassifierNotice):
            self._served = message.recipe, {one.id: one.label for one in message.support.examples}
            self._members = {}
        elif not isinstance(message, Result):
            self._writer.add(LogRow.of(message.to_dict(), message.time, ReviewData(), []), None)
        elif message.type != "frame":
            self.last_result = message
            has_image = self._keeps_images and (message.frame or message.upload)
            self._writer.add(self._row_of(message), message if has_image else None)

    def close(self) -> None:
        self._writer.close()

    @property
    def fault(self) -> str | None:
        """Why events or images are not being written."""
        return self._writer.fault

    @property
    def is_open(self) -> bool:
        """Until it is, it reads as an empty log."""
        return self._writer.store is not None

    @property
    def lost(self) -> int:
        """The number of events that were given up while the disk failed."""
        return self._writer.lost

    @property
    def disk_bytes(self) -> int:
        return self._writer.used_bytes

    def flush(self, images: bool = True) -> None:
        """Wait until what was sent so far is on disk, or the disk fails."""
        writer = self._writer
        with writer.changed:
            rows, pictured = set(writer.rows), set(writer.images if images else ())
        writer.wait_until(
            lambda: rows.isdisjoint(writer.rows) and pictured.isdisjoint(writer.images), READ_WAIT_SECONDS
        )

    def find(self, query: Query, before: str | None = None, limit: int = 100) -> list[Entry]:
        """The newest matches. For the next page, pass the last one's id as `before`."""
        if before is not None and not EVENT_ID.fullmatch(before):
            raise InputError("`before` must be the id of an event")
        with self._writer.changed:
            unwritten = set(self._writer.images)
        with self._reader() as reader:
            return reader.find(query, None if before is None else int(before, 16), limit, unwritten)

    def entry(self, event_id: str) -> Entry:
        """Raises NotKept."""
        with self._reader() as reader:
            if not (EVENT_ID.fullmatch(event_id) and (found := reader.one(int(event_id, 16)))):
                raise NotKept(event_id)
            return found[0]

    def recent(self) -> list[Entry]:
        """The newest results that have an image."""
        self.flush()
        with self._reader() as reader:
            return reader.with_images(MAX_RECENT)

    def counts(self, query: Query) -> list[Count]:
        """Each match is in exactly one count. The largest comes first."""
        with self._reader() as reader:
            return reader.counts(query)

    def periods(self, query: Query, step_seconds: int) -> list[Period]:
        """The verdicts in each step from `query.since` to `query.until`, or to now."""
        with self._reader() as reader:
            return reader.periods(query, step_seconds)

    def image(self, event_id: str) -> NamedImage:
        """A result's whole frame, at full size. Raises NotKept."""
        with self._files_of(event_id) as (files, event), self._database() as database:
            if not (frame := queries.frame_of(database, event)):
                raise NotKept(event_id)
            return files.frame(event, *frame)

    def view(self, event_id: str) -> bytes:
        """A JPEG of what the classifier looked at, under its heat map. Raises NotKept."""
        with self._files_of(event_id) as (files, event):
            return files.path(event, VIEW_SUFFIX).read_bytes()

    def mark_taught(self, event_id: str, example_id: str) -> None:
        """Count a result in the class of the example that was made of it, for as long as that exists."""
        self.flush(images=False)
        with suppress(EdgeFSLError), self._database() as database, database:  # it stays an example regardless
            queries.mark_taught(database, int(event_id, 16), example_id)

    def outbox(self, receiver: str) -> "Outbox":
        """The events from now on, after those that earlier runs could not deliver to this receiver."""
        return Outbox(self, receiver)

    def _row_of(self, result: Result) -> LogRow:
        prediction, support = result.prediction, result.support
        if (key := (result.digest, prediction.label)) not in self._members:
            ids = (example.id for example in support.examples if example.label == prediction.label)
            self._members[key] = heapq.nsmallest(CLASS_MEMBERS, ids)
        nearest = prediction.nearest.id if prediction.nearest else None
        review = ReviewData(nearest, support.settings.false_rejects, prediction.certainty)
        return LogRow.of(result.to_dict(), result.time, review, self._members[key])

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        store = self._writer.store
        try:
            with closing(connect(store.folder) if store else sqlite3.connect(":memory:")) as database:
                if not store:
                    database.executescript(SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise EdgeFSLError(f"the log cannot be read: {error}") from None

    @contextmanager
    def _reader(self) -> Iterator[Reader]:
        self.flush(images=False)
        with self._database() as database:
            database.execute("BEGIN")  # so that the series and the events are of one moment
            yield Reader(database, *self._served)

    @contextmanager
    def _files_of(self, event_id: str) -> Iterator[tuple[ImageFiles, int]]:
        writer = self._writer
        if not (EVENT_ID.fullmatch(event_id) and writer.store):
            raise NotKept(event_id)
        event = int(event_id, 16)
        writer.wait_until(lambda: event not in writer.images, READ_WAIT_SECONDS)
        try:
            yield writer.store.files, event
        except FileNotFoundError:
            raise NotKept(event_id) from None


class Outbox:
    """The events that wait for one receiver, oldest first. One thread takes them."""

    def __init__(self, log: Log, receiver: str) -> None:
        self._log, self._writer, self._receiver = log, log._writer, receiver
        self._waiting = self._writer.open_outbox(receiver)
        self.changed = self._writer.changed  # notified when an event comes or goes

    def __len__(self) -> int:
        return len(self._waiting)

    def first(self) -> tuple[int, str | None]:
        """The oldest event's number and JSON. That is None if the log has had to delete the event."""
        with self.changed:
            event = self._waiting[0]
            row = self._writer.rows.get(event)
        if row:
            return event, row.record
        with self._log._database() as database:
            return event, queries.record_of(database, event)

    def remove(self, event: int) -> None:
        with self.changed:
            self._waiting.remove(event)
            self._writer.note_delivered(event, self._receiver)

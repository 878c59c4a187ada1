"""Reading the log: pages of entries, counts, and verdicts over time."""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from edgefsl.errors import InputError
from edgefsl.station.log.rows import EPOCH, MILLISECOND, ReviewData, Series, milliseconds, series_id
from edgefsl.video.frames import utc_now

VERDICTS = ("pass", "fail", "fault", "none")
MAX_PERIODS = 2000


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which events to read. An event must match one value of each collection that is not empty."""

    since: datetime | None = None
    until: datetime | None = None  # events at this time are left out
    type: Collection[str] = ("part", "trigger")
    verdict: Collection[str | None] = ()
    status: Collection[str] = ()
    label: Collection[str | None] = ()  # as it was recorded
    classes: Collection[str | None] = ()  # as `Entry.current_class`
    recipe: Collection[str | None] = ()
    serial: Collection[str] = ()


@dataclass(frozen=True)
class Entry:
    """An event in the log.

    Attributes:
        record: The event as receivers got it. It never changes.
        current_class: The class that its image was taught to, or else its label under today's name.
        taught: The class that its image was taught to.
        nearest: The id of the example that was most like it.
        false_rejects: The rate that its anomaly was scaled for.
        certainty: Sorts as `Prediction.certainty`.
    """

    id: str
    record: dict[str, Any]
    current_class: str | None
    taught: str | None
    has_image: bool
    nearest: str | None
    false_rejects: float | None
    certainty: tuple[bool, float]


class Count(NamedTuple):
    current_class: str | None
    verdict: str | None
    status: str | None
    count: int  # type: ignore[assignment]


class Period(NamedTuple):
    start: datetime
    verdicts: dict[str, int]  # the number of results with each of VERDICTS


class Reader:
    """Queries on one connection.

    Args:
        database: The connection.
        recipe: The recipe that is served.
        labels: The label of each of its examples' ids. Other recipes' events keep their recorded labels.
    """

    def __init__(self, database: sqlite3.Connection, recipe: str | None, labels: Mapping[str, str]) -> None:
        self._database, self._recipe, self._labels = database, recipe, labels
        rows = database.execute("SELECT id, fields FROM series")
        self._series = {number: Series(*json.loads(fields)) for number, fields in rows}

    def find(self, query: Query, before: int | None, limit: int, unwritten: Collection[int]) -> list[Entry]:
        """The newest matches that are older than the event `before`. Images in `unwritten` count as kept."""
        where, values = self._where(query)
        if before is not None:
            where += " AND (time, id) < (SELECT time, id FROM events WHERE id = ?)"
            values.append(before)
        ids = f"SELECT id FROM events WHERE {where} ORDER BY time DESC, id DESC LIMIT ?"
        return self._entries(ids, [*values, limit], unwritten)

    def one(self, event: int) -> list[Entry]:
        return self._entries("?", [event], ())

    def with_images(self, limit: int) -> list[Entry]:
        return self._entries("SELECT event FROM images ORDER BY event DESC LIMIT ?", [limit], ())

    def counts(self, query: Query) -> list[Count]:
        where, values = self._where(query)
        totals: Counter[tuple[str | None, str | None, str | None]] = Counter()
        rows = self._database.execute(f"SELECT series, count(*) FROM events WHERE {where} GROUP BY 1", values)
        for number, count in rows:
            series = self._series[number]
            totals[self._class_of(series), series.verdict, series.status] += count
        return [Count(*key, count) for key, count in totals.most_common()]

    def periods(self, query: Query, step_seconds: int) -> list[Period]:
        if query.since is None:
            raise InputError("verdicts over time need `since`")
        start, step = milliseconds(query.since), 1000 * step_seconds
        end = milliseconds(query.until) if query.until else milliseconds(utc_now()) + 1
        if len(starts := range(start, end, step)) > MAX_PERIODS:
            raise InputError(
                f"that makes {len(starts)} periods, and the limit is {MAX_PERIODS}: raise `step`"
            )
        periods = [Period(EPOCH + each * MILLISECOND, dict.fromkeys(VERDICTS, 0)) for each in starts]
        where, values = self._where(query)
        counted = (
            f"SELECT (time - ?) / ?, series, count(*) FROM events WHERE {where} AND time < ? GROUP BY 1, 2"
        )
        for index, number, count in self._database.execute(counted, [start, step, *values, end]):
            periods[index].verdicts[self._series[number].verdict or "none"] += count
        return periods

    def _where(self, query: Query) -> tuple[str, list[object]]:
        chosen = ",".join(str(number) for number, one in self._series.items() if self._matches(one, query))
        where = f"series IN ({chosen})"
        if query.serial:  # the plus sign makes SQLite use the index of serials, which is far quicker
            where = f"+{where} AND serial IN ({','.join('?' * len(query.serial))})"
        values: list[object] = [*query.serial]
        for term, time in ("time >= ?", query.since), ("time < ?", query.until):
            if time:
                where += f" AND {term}"
                values.append(milliseconds(time))
        return where, values

    def _matches(self, series: Series, query: Query) -> bool:
        pairs = (
            (series.type, query.type),
            (series.verdict, query.verdict),
            (series.status, query.status),
            (series.label, query.label),
            (series.recipe, query.recipe),
        )
        is_match = all(not wanted or value in wanted for value, wanted in pairs)
        return is_match and (not query.classes or self._class_of(series) in query.classes)

    def _labels_for(self, series: Series) -> Mapping[str, str]:
        return self._labels if series.recipe == self._recipe else {}

    def _class_of(self, series: Series) -> str | None:
        return series.class_in(self._labels_for(series))

    def _entries(self, ids: str, values: list[object], unwritten: Collection[int]) -> list[Entry]:
        rows = self._database.execute(
            "SELECT id, series, review, record, event IS NOT NULL FROM events LEFT JOIN images ON event = id "
            f"WHERE id IN ({ids}) ORDER BY time DESC, id DESC",
            values,
        )
        entries = []
        for event, number, review, record, is_written in rows:
            series, has_image = self._series[number], bool(is_written) or event in unwritten
            taught = self._labels_for(series).get(series.taught or "")
            fields = f"{event:016x}", json.loads(record), self._class_of(series), taught, has_image
            entries.append(Entry(*fields, *ReviewData(*json.loads(review))))
        return entries


def mark_taught(database: sqlite3.Connection, event: int, example_id: str) -> None:
    query = "SELECT fields FROM series WHERE id = (SELECT series FROM events WHERE id = ?)"
    for (fields,) in database.execute(query, [event]).fetchall():
        number = series_id(database, Series(*json.loads(fields))._replace(taught=example_id))
        database.execute("UPDATE events SET series = ? WHERE id = ?", [number, event])


def record_of(database: sqlite3.Connection, event: int) -> str | None:
    row = database.execute("SELECT record FROM events WHERE id = ?", [event]).fetchone()
    return row and row[0]


def frame_of(database: sqlite3.Connection, event: int) -> tuple[str, tuple[int, int]] | None:
    """The suffix and size of an event's frame."""
    rows = database.execute("SELECT suffix, width, height FROM images WHERE event = ?", [event])
    return next(((suffix, (width, height)) for suffix, width, height in rows), None)

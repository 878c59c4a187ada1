"""The log's tables, and the row that an event becomes."""

import json
import sqlite3
from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple

FILE_NAME = "log.sqlite"
FORMAT = 1
EPOCH = datetime.fromtimestamp(0, timezone.utc)
MILLISECOND = timedelta(milliseconds=1)
BUSY_SECONDS = 10

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS series (id INTEGER PRIMARY KEY, fields TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY, time INTEGER NOT NULL, series INTEGER NOT NULL, serial TEXT,
    review TEXT NOT NULL, record TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS events_by_series ON events (series, time);
CREATE INDEX IF NOT EXISTS events_by_serial ON events (serial, time) WHERE serial IS NOT NULL;
CREATE TABLE IF NOT EXISTS outbox (event INTEGER, receiver TEXT, PRIMARY KEY (event, receiver)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS images (
    event INTEGER PRIMARY KEY, is_reject INTEGER, bytes INTEGER, suffix TEXT, width INTEGER, height INTEGER
);
CREATE INDEX IF NOT EXISTS images_by_eviction ON images (is_reject, event);
CREATE TABLE IF NOT EXISTS image_bytes (is_reject INTEGER PRIMARY KEY, total INTEGER);
INSERT OR IGNORE INTO image_bytes VALUES (0, 0), (1, 0);
CREATE TRIGGER IF NOT EXISTS image_added AFTER INSERT ON images
    BEGIN UPDATE image_bytes SET total = total + new.bytes WHERE is_reject = new.is_reject; END;
CREATE TRIGGER IF NOT EXISTS image_removed AFTER DELETE ON images
    BEGIN UPDATE image_bytes SET total = total - old.bytes WHERE is_reject = old.is_reject; END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Series(NamedTuple):
    """What many events have in common.

    A query picks its series from this short table first, so one index serves every mix of filters.
    """

    type: str
    recipe: str | None
    label: str | None
    verdict: str | None
    status: str | None
    members: list[str]  # ids of a few examples of the label's class, which find it after a rename
    taught: str | None  # id of the example that was made of the event's image

    def class_in(self, labels: Mapping[str, str]) -> str | None:
        """Its class today, given the label of each example's id."""
        if self.taught and self.taught in labels:
            return labels[self.taught]
        now = [labels[member] for member in self.members if member in labels]
        return self.label if self.label in now or not now else max(now, key=now.count)


class ReviewData(NamedTuple):
    """What reviewing a result needs, beyond its record."""

    nearest: str | None = None  # id of the example that was most like it
    false_rejects: float | None = None  # the rate that its anomaly was scaled for
    certainty: tuple[bool, float] = (False, 0.0)  # sorts as `Prediction.certainty`


class LogRow(NamedTuple):
    id: int
    time: int  # milliseconds since 1970
    series: Series
    serial: str | None
    review: ReviewData
    record: str  # JSON, as receivers get it

    @classmethod
    def of(
        cls,
        record: dict[str, Any],
        time: datetime,
        review: ReviewData,
        members: list[str],
        taught: str | None = None,
    ) -> "LogRow":
        shared = (record.get(field) for field in ("recipe", "label", "verdict", "status"))
        series = Series._make([record["type"], *shared, members, taught])
        text = json.dumps(record, separators=(",", ":"))
        return cls(int(record["id"], 16), milliseconds(time), series, record.get("serial"), review, text)

    @property
    def is_reject(self) -> bool:
        """Whether its image outlasts those of passes. With no verdict, a doubtful answer's does."""
        return self.series.verdict != "pass" if self.series.verdict else self.series.status != "ok"


def milliseconds(time: datetime) -> int:
    return (time - EPOCH) // MILLISECOND


def connect(folder: Path) -> sqlite3.Connection:
    """Open the database, which must exist. One thread at a time may use the connection."""
    uri = f"{(folder / FILE_NAME).absolute().as_uri()}?mode=rw"
    return sqlite3.connect(uri, timeout=BUSY_SECONDS, check_same_thread=False, uri=True)


def series_id(database: sqlite3.Connection, series: Series) -> int:
    fields = [json.dumps(series)]
    database.execute("INSERT OR IGNORE INTO series (fields) VALUES (?)", fields)
    return database.execute("SELECT id FROM series WHERE fields = ?", fields).fetchone()[0]

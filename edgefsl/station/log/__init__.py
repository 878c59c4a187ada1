"""The station's log: its events in SQLite, and the images of its results in files beside that."""

from edgefsl.station.log.images import NotKept
from edgefsl.station.log.log import Log, Outbox
from edgefsl.station.log.queries import VERDICTS, Count, Entry, Period, Query

__all__ = ["VERDICTS", "Count", "Entry", "Log", "NotKept", "Outbox", "Period", "Query"]

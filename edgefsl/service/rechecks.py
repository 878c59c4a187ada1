"""The recent parts as the classifier judges them now. Their logged scores may be an earlier classifier's."""

import threading
from dataclasses import replace
from typing import Any, NamedTuple

from edgefsl._util.choices import DEFAULT_FALSE_REJECTS
from edgefsl.errors import InputError
from edgefsl.images import Region
from edgefsl.inference.fitted import Fitted
from edgefsl.station.log import Entry, Log

MAX_AT_ONCE = 8  # images that one call predicts, so that it answers soon and leaves the cameras their turn
ALWAYS_FAILS = 1e9  # the score of a part that does not pass at any threshold


class Recheck(NamedTuple):
    score: float  # it is rejected above `Fitted.threshold`
    confidence: float | None


class Rechecks:
    """A cache that holds until the classifier changes in more than its rate of false rejects."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._basis = ""
        self._known: dict[str, Recheck | None] = {}  # by the result's id; None if it can't be judged

    def of(self, entries: list[Entry], fitted: Fitted, log: Log) -> tuple[list[Recheck], int]:
        """The rechecks that there are so far, and the number that a later call has still to make."""
        support = fitted.support
        basis = support.with_settings(replace(support.settings, false_rejects=DEFAULT_FALSE_REJECTS)).digest
        with self._lock:
            earlier = self._known if basis == self._basis else {}
            known = {entry.id: earlier[entry.id] for entry in entries if entry.id in earlier}
            for entry in entries:
                if entry.record.get("classifier") == fitted.digest and entry.record.get("verdict") != "fault":
                    known.setdefault(entry.id, _recheck(entry.record, fitted))
            missing = [entry for entry in entries if entry.id not in known]
            known |= {entry.id: _predicted(entry, fitted, log) for entry in missing[:MAX_AT_ONCE]}
            self._basis, self._known = basis, known
        return list(filter(None, known.values())), len(entries) - len(known)


def _predicted(entry: Entry, fitted: Fitted, log: Log) -> Recheck | None:
    try:
        scene = fitted.locate(log.image(entry.id))
        if (region := object_region(entry.record)) and scene.crops:
            scene = scene.only(max(scene.crops, key=lambda crop: crop.region.overlap(region)))
        return _recheck(fitted.predict([scene], alone=True)[0].to_dict(), fitted)
    except InputError:  # its image is gone, or does not fit the regions
        return None


def object_region(record: dict[str, Any]) -> Region | None:
    """Where a result's answer lies, if it is about one object or region of its frame."""
    return None if record.get("objects") else Region.of(record.get("region"))


def _recheck(record: dict[str, Any], fitted: Fitted) -> Recheck:
    if not fitted.inspects:
        return Recheck(record["novelty"] or 0, record["confidence"])
    anomaly = record["anomaly"] or 0
    has_other_cause = record["verdict"] != "pass" and anomaly <= 1
    return Recheck(ALWAYS_FAILS if has_other_cause else anomaly * fitted.threshold(), record["confidence"])

"""Carrying over the events of edgefsl 0.2.0, which kept a JSON file beside each one's images."""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from edgefsl.station.log.images import VIEW_SUFFIX, disk_bytes
from edgefsl.station.log.rows import LogRow, ReviewData
from edgefsl.station.log.store import Store


def migrate(store: Store) -> None:
    """Turn each JSON file into a row. The images stay where they are, and it is safe to interrupt."""
    for path in sorted(store.folder.glob(f"event-{'[0-9a-f]' * 16}.json")):
        # A power cut may have torn the file or lost its images; 0.2.0 deleted such events too.
        with suppress(FileNotFoundError, KeyError, TypeError, ValueError):
            _carry_over(store, path)
        path.unlink(missing_ok=True)


def _carry_over(store: Store, path: Path) -> None:
    kept = json.loads(path.read_bytes())
    record = kept["record"] | {"id": kept["id"], "verdict": _verdict(kept["record"])}
    review = ReviewData(kept["nearest"], kept["false_rejects"], kept["certainty"])
    row = LogRow.of(record, datetime.fromisoformat(record["captured"]), review, [], kept["example"])
    store.write([row])
    images = [store.files.path(row.id, suffix) for suffix in (kept["suffix"], VIEW_SUFFIX)]
    for image in images:
        image.chmod(0o600)
    length = disk_bytes(*(image.stat().st_size for image in images))
    store.list_images(row, length, kept["suffix"], kept["size"])


def _verdict(record: dict[str, Any]) -> str | None:
    if record["anomaly"] is None:
        return None
    if record["status"] == "review":
        return "fault"
    return "pass" if record["status"] == "ok" and record["anomaly"] <= 1 else "fail"

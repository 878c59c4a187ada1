"""What the page must remember that is no part of a classifier: the rosters, and when the shift began."""

import json
import logging
import threading
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, Field

from edgefsl._util.files import atomic_write
from edgefsl.service.roster import Roster
from edgefsl.video.frames import utc_now

log = logging.getLogger(__name__)


class Content(BaseModel):
    rosters: dict[str, dict[int, str]] = {}  # by the name of the classifier's file
    shift_start: AwareDatetime = Field(default_factory=utc_now)


class PageFile:
    """It works from any thread. No answer depends on it, so a failure to read or write it is only a warning.

    Args:
        path: The file, or None to remember nothing across a restart.
    """

    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.Lock()
        self.content = Content()
        try:
            if path and path.exists():
                self.content = Content(**json.loads(path.read_bytes()))
            else:
                self.update()  # the first shift outlasts a restart too
        except (OSError, TypeError, ValueError):
            log.warning("%s cannot be read: the classes are numbered afresh", path)

    def roster(self, classifier: Path | None) -> Roster:
        return Roster(self.content.rosters.get(classifier.name if classifier else "", {}))

    def keep_roster(self, classifier: Path, roster: Roster) -> None:
        if roster != self.roster(classifier):
            self.update(rosters=self.content.rosters | {classifier.name: dict(roster.by_number)})

    def update(self, **fields: object) -> None:
        with self._lock:
            self.content = self.content.model_copy(update=fields)
            if self._path is None:
                return
            try:
                with atomic_write(self._path, private=True) as stream:
                    # Pydantic's own JSON refuses a label that is not valid Unicode.
                    stream.write(json.dumps(self.content.model_dump(), default=str).encode())
            except OSError as error:
                log.warning("%s cannot be written: %s", self._path, error.strerror)

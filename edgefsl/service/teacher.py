"""Teacher: the queue of changes to the served classifier. Those that wait together are learnt once."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from secrets import token_hex
from typing import Any

from fastapi import HTTPException

from edgefsl.service.changes import Change, History
from edgefsl.service.edits import Draft
from edgefsl.service.page_file import PageFile
from edgefsl.service.rechecks import Rechecks
from edgefsl.service.roster import Roster
from edgefsl.service.unlabelled import Unlabelled
from edgefsl.station.serving import Served
from edgefsl.station.station import Station
from edgefsl.video.frames import Frame

MAX_PENDING = 64
MAX_HELD_FRAMES = 16


class Teacher:
    """All that teaching keeps beside the classifier. It works from any thread.

    Args:
        station: Serves the classifier.
        data_dir: Where uploads and the page's own file are kept.
        max_upload_bytes: The most that uploads take there. With 0 nothing is kept.
        unlabelled: The user's own images to group and ask about.
        announce: Publishes a message on the event stream.
    """

    def __init__(
        self,
        station: Station,
        data_dir: Path,
        max_upload_bytes: int,
        unlabelled: Sequence[Path],
        announce: Callable[[dict[str, Any]], None],
    ) -> None:
        self._station = station
        self.run_id = token_hex(4)  # tells this run's revisions from an earlier one's
        self.history, self.rechecks = History(), Rechecks()
        self.page_file = PageFile(data_dir / "page.json" if max_upload_bytes else None)
        self.unlabelled = Unlabelled(station, unlabelled, data_dir, max_upload_bytes, announce)
        self._held: dict[str, Frame] = {}
        self._lock = threading.Lock()
        self._learner = ThreadPoolExecutor(1, "edgefsl teacher")

    def roster(self, served: Served) -> Roster:
        return self.page_file.roster(served.path).covering(served.fitted.support)

    def submit(self, change: Change) -> Change:
        """Queue a change. If its id is known, the change that has it is returned, and nothing is queued."""
        with self._lock:
            if known := self.history.changes.get(change.id):
                return known
            if len(self.history.pending) >= MAX_PENDING:
                raise HTTPException(503, f"{MAX_PENDING} changes are being learnt: try again")
            change.saved.set_running_or_notify_cancel()  # a client that leaves does not take it back
            self.history.add(change)
        self._learner.submit(self._learn_pending)
        return change

    def hold(self, frame_id: str) -> Frame:
        """A frame that was shown. It is then kept for longer, while the user is asked about it."""
        with self._lock:
            if not (frame := self._held.pop(frame_id, None) or self._station.shown(frame_id)):
                raise HTTPException(
                    410, "that frame is no longer kept, so nothing was added: capture it again"
                )
            self._held = dict([*self._held.items(), (frame_id, frame)][-MAX_HELD_FRAMES:])
            return frame

    def close(self) -> None:
        """Save the changes that wait, and stop."""
        self._learner.shutdown()
        self.unlabelled.close()

    def _learn_pending(self) -> None:
        if changes := self.history.pending:
            self._learn(changes)

    def _learn(self, changes: list[Change]) -> None:
        try:
            errors = self._save(changes)
        except Exception as error:
            if len(changes) == 1:
                changes[0].settle(error)
                return
            for change in changes:
                change.step = None
            for change in changes:  # one by one, so that only the change at fault fails
                self._learn([change])
        else:
            for change in changes:
                change.settle(errors.get(change))

    def _save(self, changes: list[Change]) -> dict[Change, Exception]:
        """Make the changes in one draft, which is fitted, saved and served. Returns those that failed."""
        errors: dict[Change, Exception] = {}
        with self._station.changing() as classifier:
            served = self._station.served
            draft = Draft(classifier, self.roster(served))
            for change in changes:
                try:
                    if change.path != served.path:
                        raise HTTPException(409, "the recipe was switched meanwhile, so nothing was changed")
                    change.apply(draft)
                except Exception as error:
                    errors[change] = error
        if served.path and len(errors) < len(changes):
            self.page_file.keep_roster(served.path, draft.state.roster)
        return errors

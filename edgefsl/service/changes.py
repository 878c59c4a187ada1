"""One change to the classifier, and the history that takes changes back."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import HTTPException

from edgefsl.inference.fitting import ends_inspection
from edgefsl.service import limits
from edgefsl.service.edits import Ambiguous, Draft, Outcome, State
from edgefsl.service.wording import describe_arrivals
from edgefsl.support.merging import reverted

Edit = Callable[[Draft], Outcome]

MAX_CHANGES = 1000  # however few actions they make up
NOTHING = Outcome("Nothing has changed")


@dataclass(eq=False, kw_only=True)
class Change:
    """An edit on its way to the disk, and afterwards what is needed to undo it."""

    id: str
    action: str  # the changes of one action are undone together
    path: Path | None  # of the classifier that it is meant for
    edit: Edit | None  # let go once it is settled, since it may hold images
    inspect: bool | None = None  # where a second class would end inspection: go on inspecting?
    label: str | None = None  # the class that it adds images to
    undoes: str | None = None  # the id of a change or of an action
    outcome: Outcome = NOTHING
    step: tuple[State, State] | None = None  # before and after; None unless it has changed something
    saved: Future[None] = field(default_factory=Future)

    def apply(self, draft: Draft) -> None:
        """Make the edit. If it fails, the draft stays as it was."""
        assert self.edit
        before = draft.state = draft.state
        try:
            self.outcome = self.edit(draft)
            if ends_inspection(before.support, draft.classifier.support):
                self._keep_or_end_inspection(draft, before)
        except BaseException:
            draft.state = before
            raise
        after = draft.state
        if (after.support.digest, after.roster) == (before.support.digest, before.roster):
            draft.state = before
        else:
            self.step = _light(before), _light(after)

    def settle(self, error: Exception | None = None) -> None:
        """Report that it is on disk, or else why it is not."""
        self.edit = None
        if error is None:
            self.saved.set_result(None)
        else:
            self.outcome, self.step = NOTHING, None
            self.saved.set_exception(error.with_traceback(None))  # its frames hold the edit's images

    def _keep_or_end_inspection(self, draft: Draft, before: State) -> None:
        if self.inspect is None:
            raise Ambiguous(
                "inspect",
                f"a second class would end the inspection of {before.support.normal}: pass inspect=true to "
                "keep it as the normal class (--normal), or inspect=false to classify (--no-normal)",
            )
        if self.inspect:
            draft.classifier.configure(normal=before.support.normal)


class History:
    """The latest changes, oldest first, with those that still wait. One thread at a time may add to it."""

    def __init__(self) -> None:
        self.changes: dict[str, Change] = {}  # replaced whole, so that readers need no lock

    def add(self, change: Change) -> None:
        changes = [*self.changes.values(), change][-MAX_CHANGES:]
        actions = list(dict.fromkeys(one.action for one in reversed(changes)))[: limits.MAX_UNDO]
        self.changes = {one.id: one for one in changes if one.action in actions or not one.saved.done()}

    def get(self, change_id: str) -> Change:
        if (change := self.changes.get(change_id)) is None:
            raise _forgotten(410)  # 404 could be the change's own error
        return change

    @property
    def pending(self) -> list[Change]:
        return [change for change in self.changes.values() if not change.saved.done()]

    def latest(self, path: Path | None) -> Change | None:
        """What an Undo button takes back next. It may not be saved yet."""
        changes = [
            one for one in self.changes.values() if one.path == path and (one.step or not one.saved.done())
        ]
        return next((change for change in _standing(changes) if not change.undoes), None)

    def describe(self, change: Change) -> str:
        """What a change did, together with the earlier ones of its action."""
        changes = list(self.changes.values())
        earlier = changes[: changes.index(change)] if change in changes else []
        parts = [one for one in (*earlier, change) if one.action == change.action]
        arrivals = [arrival for part in parts for arrival in part.outcome.arrivals]
        return describe_arrivals(arrivals) if arrivals else change.outcome.description

    def undo(self, target: str, draft: Draft, path: Path | None) -> Outcome:
        """Take back a change or an action, and keep later ones. Taking it back again does nothing."""
        named = [one for one in self.changes.values() if target in (one.id, one.action)]
        if not named:
            raise _forgotten(404)
        if named[0].path != path:
            raise HTTPException(409, "that change was made to another recipe: switch to it first")
        changes = [one for one in _standing(one for one in self.changes.values() if one.step) if one in named]
        if not changes:
            return Outcome("There was nothing left to undo")
        earlier = {(one.id, one.label) for one in draft.classifier.support.examples}
        for before, after in filter(None, (change.step for change in changes)):
            support = reverted(draft.classifier.support, before.support, after.support)
            draft.state = State(support, draft.roster.reverted(before.roster, after.roster))
        restored = [one for one in draft.classifier.support.examples if (one.id, one.label) not in earlier]
        return Outcome(f"Undone: {self.describe(changes[0])}", examples=restored)


def _standing(changes: Iterable[Change]) -> list[Change]:
    """Those that no later one takes back, the newest first. An undo can itself be undone."""
    standing: list[Change] = []
    undone: set[str | None] = set()
    for change in reversed(list(changes)):
        if not {change.id, change.action} & undone:
            standing.append(change)
            undone.add(change.undoes)
    return standing


def _light(state: State) -> State:
    """Without what was learnt, which can take many megabytes for each step of the history."""
    return State(state.support.with_derived({}), state.roster)


def _forgotten(status: int) -> HTTPException:
    return HTTPException(
        status, f"that change is not among the last {limits.MAX_UNDO} since the station started"
    )

"""What every route that changes the classifier shares: queueing the change, its answer, and undo."""

from dataclasses import dataclass
from secrets import token_hex
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query

from edgefsl.service.api.common import Json, TheStation, TheTeacher, result_of
from edgefsl.service.changes import Change, Edit
from edgefsl.service.schemas import ChangeInfo, ExampleInfo
from edgefsl.service.teacher import Teacher

router = APIRouter(tags=["teach"])

ID = r"^[\w-]{1,64}$"


@dataclass
class Changing:
    """A request's way to change the classifier."""

    station: TheStation
    teacher: TheTeacher
    idempotency_key: Annotated[
        str | None,
        Header(pattern=ID, description="The change's id. A request that repeats it changes nothing."),
    ] = None
    edgefsl_action: Annotated[
        str | None, Header(pattern=ID, description="An id with which several changes are undone together.")
    ] = None
    inspect: Annotated[
        bool | None, Query(description="Where a second class would end inspection: whether to go on with it.")
    ] = None
    prefer: Annotated[
        str | None, Header(description="With `respond-async`, the answer is 202 as soon as it is queued.")
    ] = None

    def submit(self, edit: Edit, label: str | None = None, undoes: str | None = None) -> Change:
        change_id = self.idempotency_key or token_hex(8)  # random, so no id from before a restart recurs
        inspect = False if self.inspect is None and self.station.served.may_end_inspection else self.inspect
        action, path = self.edgefsl_action or change_id, self.station.served.path
        return self.teacher.submit(
            Change(
                id=change_id, action=action, path=path, edit=edit, inspect=inspect, label=label, undoes=undoes
            )
        )

    @property
    def is_async(self) -> bool:
        return "respond-async" in (self.prefer or "")

    async def make(
        self, edit: Edit, label: str | None = None, undoes: str | None = None
    ) -> ChangeInfo | Json:
        """Queue an edit, and answer once it is saved. `label` is the class that it adds images to."""
        change = self.submit(edit, label, undoes)
        return accepted(change) if self.is_async else await saved(change, self.teacher)


Changes = Annotated[Changing, Depends()]


def accepted(change: Change) -> Json:
    return Json({"change": change.id}, 202, {"Preference-Applied": "respond-async"})


async def saved(change: Change, teacher: Teacher) -> ChangeInfo:
    """Wait until a change is on disk, or raise what stopped it."""
    await result_of(change.saved)
    outcome = change.outcome
    return ChangeInfo.model_construct(  # unchecked, since a file's labels need not be valid Unicode
        change=change.id,
        description=teacher.history.describe(change),
        label=outcome.label,
        examples=ExampleInfo.of(outcome.examples),
        refused=list(outcome.refused),
    )


@router.get("/changes/{change_id}")
async def get_change(teacher: TheTeacher, change_id: str) -> ChangeInfo:
    """A change, once it is saved; or else its error."""
    return await saved(teacher.history.get(change_id), teacher)


@router.post("/changes/{change_id}/undo", response_model=ChangeInfo)
async def undo_change(changes: Changes, change_id: str) -> ChangeInfo | Json:
    """Take back one change or action. Later changes stay, and undoing it again does nothing."""
    history, path = changes.teacher.history, changes.station.served.path
    changes.inspect = bool(changes.inspect)  # an earlier state needs no asking
    return await changes.make(lambda draft: history.undo(change_id, draft, path), undoes=change_id)

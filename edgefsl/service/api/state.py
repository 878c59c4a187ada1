"""The served classifier as a whole: the state that the page draws from, the settings, and the file."""

from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import APIRouter, BackgroundTasks, HTTPException
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from edgefsl._util.labels import class_for
from edgefsl._util.text import printable
from edgefsl.errors import InputError
from edgefsl.service.api.changes import Changes, accepted, saved
from edgefsl.service.api.common import Json, TheStation, TheTeacher
from edgefsl.service.api.status import Health, health_of
from edgefsl.service.outputs import TheOutputs
from edgefsl.service.schemas import Roi, SettingsBody
from edgefsl.support.example import digest
from edgefsl.support.storage import write_support
from edgefsl.support.support_set import SupportSet
from edgefsl.video.frames import utc_now

router = APIRouter(tags=["station"])

LONGEST_SHIFT = timedelta(hours=12)


class NumberedClass(BaseModel):
    label: str
    number: int = Field(description="Its key on the page.")


class PendingChange(BaseModel):
    change: str
    label: str | None = Field(description="The class that it adds images to.")


class Undoable(BaseModel):
    action: str = Field(description="For `POST /changes/{change_id}/undo`.")
    description: str | None = Field(description="Null until it is saved.")


class Status(Health):
    time: datetime
    file: str | None
    model: str
    backend: str
    recipe: str | None
    recipes: list[str]
    revision: int = Field(description="Rises with each change to the classifier.")
    version: str = Field(description="Differs after each change, and after a restart.")
    layout: str = Field(description="Differs whenever the examples' thumbnails do.")
    settings: SettingsBody
    classes: list[NumberedClass] = Field(description="With those that have no examples yet.")
    normal: str | None = Field(description="The class of good parts, named or lone.")
    inspecting: bool
    gives_verdict: bool
    finds: bool
    has_regions: bool
    doubt: str | None = Field(description="Why no part can pass.")
    notes: list[str]
    left_out: list[str] = Field(description="The ids of the good examples that are outliers.")
    pending: list[PendingChange] = Field(description="The changes that are being learnt.")
    undo: Undoable | None = Field(description="The latest change that has not been undone.")
    last_result: dict[str, Any] | None = Field(description="Since the station started.")
    shift_start: datetime
    has_unlabelled: bool
    unlabelled_revision: str


@router.get("/status")
def status(station: TheStation, teacher: TheTeacher, outputs: TheOutputs) -> Status:
    # A change is served before it stops being pending, so in this order none is missed.
    pending, revision, served = teacher.history.pending, station.revision, station.served
    fitted, support, latest = served.fitted, served.fitted.support, teacher.history.latest(served.path)
    classes = sorted(teacher.roster(served).by_number.items())
    now, result = utc_now(), outputs.log.last_result
    earliest = (now - LONGEST_SHIFT).replace(minute=0, second=0, microsecond=0)
    return Status.model_construct(  # unchecked, since a file's labels may be longer than a request's
        **dict(health_of(station, outputs)),
        time=now,
        file=served.path and served.path.name,
        model=support.model.name,
        backend=fitted.encoder.backend.description,
        recipe=served.recipe,
        recipes=[recipe.name for recipe in station.recipes.list()] if station.recipes else [],
        revision=revision,
        version=digest(teacher.run_id, revision, fitted.digest, classes),
        layout=support.finder_key,
        settings=_settings_of(support),
        classes=[NumberedClass(label=label, number=number) for number, label in classes],
        normal=support.normal,
        inspecting=fitted.inspects,
        gives_verdict=fitted.gives_verdict,
        finds=fitted.finds,
        has_regions=fitted.has_regions,
        doubt=fitted.doubt,
        notes=list(fitted.notes),
        left_out=fitted.left_out,
        pending=[PendingChange(change=change.id, label=change.label) for change in pending],
        undo=latest
        and Undoable(
            action=latest.action,
            description=teacher.history.describe(latest) if latest.saved.done() else None,
        ),
        last_result=result and result.to_dict(),
        shift_start=max(teacher.page_file.content.shift_start, earliest),
        has_unlabelled=len(teacher.unlabelled) > 0,
        unlabelled_revision=f"{teacher.run_id}-{teacher.unlabelled.revision}",
    )


@router.post("/shift", status_code=204)
def start_shift(teacher: TheTeacher) -> None:
    """Count the Run view's yield from now."""
    teacher.page_file.update(shift_start=utc_now())


@router.get("/settings")
def settings(station: TheStation) -> SettingsBody:
    return _settings_of(station.fitted.support)


@router.patch("/settings", response_model=SettingsBody)
async def change_settings(changes: Changes, body: SettingsBody) -> SettingsBody | Json:
    given = body.model_dump(exclude_unset=True)
    if body.roi and body.regions:
        raise InputError("give roi or regions, not both")
    if given.keys() & {"roi", "regions"}:
        given.pop("regions", None)
        given["roi"] = body.roi.box if body.roi else body.regions
    if body.roi and body.roi.frame_size:
        given["frame_size"] = body.roi.frame_size

    if "normal" in given:  # which says what is meant
        changes.inspect = False
    change = changes.submit(lambda draft: draft.configure(**given))
    if changes.is_async:
        return accepted(change)
    await saved(change, changes.teacher)
    return settings(changes.station)


@router.get("/classifier", response_class=FileResponse)
def download_classifier(station: TheStation, afterwards: BackgroundTasks) -> FileResponse:
    """The classifier as it is served."""
    served = station.served
    if not (served.path and served.fitted.support.examples):
        raise HTTPException(404, served.fault or "the classifier has no examples: add some first")
    scratch = TemporaryDirectory()
    afterwards.add_task(scratch.cleanup)
    try:
        write_support(copy := Path(scratch.name, "copy"), served.fitted.support)
    except InputError:
        detail = f"{served.path.name} is damaged, and held the examples' images: put back a copy of that file"
        raise HTTPException(409, detail) from None
    return FileResponse(copy, media_type="application/octet-stream", filename=printable(served.path.name))


def _settings_of(support: SupportSet) -> SettingsBody:
    kept = support.settings
    normal, idle = (label and class_for(label, support.classes) for label in (kept.normal, kept.idle))
    roi = Roi(box=kept.roi, frame_size=kept.frame_size) if kept.roi else None
    forms = {"roi": roi, "regions": dict(kept.regions), "ignore": list(kept.ignore)}
    fields: dict[str, Any] = vars(kept) | forms | {"normal": normal, "idle": idle}
    return SettingsBody.model_construct(**fields)

"""Teaching: classes, and their examples from uploads, cameras and the log."""

from dataclasses import replace
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

from edgefsl.errors import InputError
from edgefsl.reporting.overlays import thumbnail
from edgefsl.service import schemas
from edgefsl.service.api.changes import Changes, saved
from edgefsl.service.api.common import (
    CACHED,
    IMAGE_BODY,
    Jpeg,
    Json,
    Side,
    TheStation,
    TheTeacher,
    Uploads,
    decoding,
)
from edgefsl.service.api.predict import newest_view
from edgefsl.service.edits import Draft, Outcome, example_in
from edgefsl.service.outputs import TheOutputs
from edgefsl.service.rechecks import object_region
from edgefsl.service.schemas import ChangeInfo, ExampleInfo, Label, Labelling

router = APIRouter(tags=["teach"])

# A browser drops "." and ".." from a path, so each route of a class also takes its label in the query.

KeepGoing = Annotated[bool, Query(description="Leave out the images that are refused, and list why.")]
Numbers = Annotated[
    list[int] | None, Query(min_length=4, max_length=4, description="The one object to teach.")
]


@router.get("/classes")
def list_classes(station: TheStation) -> list[schemas.ClassInfo]:
    """The classes that have examples."""
    classes = groupby(station.served.classifier.examples, lambda example: example.label)
    return [schemas.ClassInfo(label=label, examples=ExampleInfo.of(examples)) for label, examples in classes]


@router.post("/classes", status_code=201, response_model=ChangeInfo)
async def add_class(changes: Changes, body: schemas.NewClass) -> ChangeInfo | Json:
    """List a class on the page before it has examples."""
    return await changes.make(lambda draft: draft.add_class(body.label, body.role))


@router.get("/classes/{label:path}/examples")
def list_examples(station: TheStation, teacher: TheTeacher, label: str) -> list[ExampleInfo]:
    served = station.served
    name = teacher.roster(served).find(label)
    return ExampleInfo.of(example for example in served.fitted.support.examples if example.label == name)


@router.post("/class/examples", status_code=201, openapi_extra=IMAGE_BODY)
@router.post("/classes/{label:path}/examples", status_code=201, openapi_extra=IMAGE_BODY)
async def add_examples(
    changes: Changes, label: Label, uploads: Uploads, region: Numbers = None, keep_going: KeepGoing = False
) -> ChangeInfo:
    """Add one image, or a form's files, to a class that may be new. If one is unreadable, none is added."""
    if region and len(uploads) > 1:
        raise InputError("a region is of one image: send each in a request of its own")
    # It always waits, so that the limit on requests' bodies also covers the images in the queue.
    change = changes.submit(lambda draft: draft.add(label, uploads, region, keep_going), label)
    return await saved(change, changes.teacher)


@router.patch("/class", response_model=ChangeInfo)
@router.patch("/classes/{label:path}", response_model=ChangeInfo)
async def edit_class(changes: Changes, label: str, body: schemas.ClassEdit) -> ChangeInfo | Json:
    """Rename a class, or give it a role. If the new name is another class's, the two are merged."""
    return await changes.make(lambda draft: draft.edit_class(label, body.label, body.role, body.merge))


@router.delete("/class", response_model=ChangeInfo)
@router.delete("/classes/{label:path}", response_model=ChangeInfo)
async def remove_class(changes: Changes, label: str) -> ChangeInfo | Json:
    return await changes.make(lambda draft: draft.remove_class(label))


@router.get("/examples/{example_id}/thumbnail", response_class=Jpeg)
async def example_thumbnail(station: TheStation, example_id: str, side: Side = 160) -> Jpeg:
    """What the classifier looks at in the example."""
    support = station.fitted.support
    example, framing = example_in(support, example_id), support.example_framing
    if example.embedding and example.embedding.found == 1:
        framing = replace(framing, roi=example.embedding.crops[0].region, frame_size=None)
    return Jpeg(await decoding(station, thumbnail, example, framing, side), headers=CACHED)


@router.patch("/examples/{example_id}", response_model=ChangeInfo)
async def move_example(changes: Changes, example_id: str, body: Labelling) -> ChangeInfo | Json:
    return await changes.make(lambda draft: draft.move_example(example_id, body.label))


@router.delete("/examples/{example_id}", response_model=ChangeInfo)
async def remove_example(changes: Changes, example_id: str) -> ChangeInfo | Json:
    return await changes.make(lambda draft: draft.remove_example(example_id))


@router.post("/cameras/{number}/capture", status_code=201, response_model=ChangeInfo)
async def capture(changes: Changes, number: int, body: schemas.Capture) -> ChangeInfo | Json:
    """Add a frame that was shown, or else the camera's newest, to a class."""
    if body.frame:
        frame = changes.teacher.hold(body.frame)
    elif (view := newest_view(changes.station, number)).stale:
        raise HTTPException(404, f"camera {number} has no new frame")
    else:
        frame = view.frame
    return await changes.make(lambda draft: draft.add(body.label, [frame.image()], body.region), body.label)


@router.post("/frames/{frame_id}/hold", status_code=204)
async def hold_frame(teacher: TheTeacher, frame_id: str) -> None:
    """Keep a frame that was shown for longer, so that it can still be captured."""
    teacher.hold(frame_id)


@router.post("/events/{event_id}/label", response_model=ChangeInfo)
async def label_event(
    changes: Changes, outputs: TheOutputs, event_id: str, body: schemas.ObjectLabelling
) -> ChangeInfo | Json:
    """Add a result's frame, or its one object, to a class; or move it there."""
    log = outputs.log

    def teach(draft: Draft) -> Outcome:
        image, support = log.image(event_id), draft.classifier.support
        has_objects = support.wants_finding or support.settings.has_regions
        is_scene = support.wants_finding and body.label == support.idle
        region = object_region(log.entry(event_id).record) if has_objects and not is_scene else None
        outcome = draft.add(body.label, [image], body.region or region)
        log.mark_taught(event_id, outcome.examples[0].id)
        return outcome

    return await changes.make(teach, body.label)

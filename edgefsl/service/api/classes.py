"""Listing, adding, moving and removing examples and classes."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel

from edgefsl.service import limits
from edgefsl.service.api.common import IMAGE_BODY, Jpeg, Side, TheStation, Uploads, thumbnail_response
from edgefsl.service.api.schemas import Change, ExampleInfo, Labelling

router = APIRouter(tags=["teach"])

NewLabel = Annotated[str, Path(max_length=limits.MAX_LABEL_LENGTH)]


class ClassInfo(BaseModel):
    label: str
    examples: list[ExampleInfo]


@router.get("/classes")
def list_classes(station: TheStation) -> list[ClassInfo]:
    classes: dict[str, list[ExampleInfo]] = {}
    for example in station.teacher.classifier.examples:
        classes.setdefault(example.label, []).append(ExampleInfo.of(example))
    return [ClassInfo(label=label, examples=examples) for label, examples in classes.items()]


@router.get("/classes/{label:path}/examples")
def list_examples(station: TheStation, label: str) -> list[ExampleInfo]:
    return list(map(ExampleInfo.of, station.teacher.examples_of(label)))


@router.post("/classes/{label:path}/examples", status_code=201, openapi_extra=IMAGE_BODY)
def add_examples(station: TheStation, label: NewLabel, uploads: Uploads) -> Change:
    """Add one image, or a form's files, to a class that may be new. If one is unreadable, none is added."""
    return Change.of(station.teacher.add(label, uploads))


@router.patch("/classes/{label:path}")
def rename_class(station: TheStation, label: str, body: Labelling) -> Change:
    """Rename a class. If the new name is another class's, the two are merged."""
    return Change.of(station.teacher.rename_class(label, body.label))


@router.delete("/classes/{label:path}")
def remove_class(station: TheStation, label: str) -> Change:
    return Change.of(station.teacher.remove_class(label))


@router.get("/examples/{example_id}/thumbnail", response_class=Jpeg)
async def example_thumbnail(station: TheStation, example_id: str, side: Side = 160) -> Jpeg:
    return await thumbnail_response(station, station.teacher.example(example_id), side)


@router.patch("/examples/{example_id}")
def move_example(station: TheStation, example_id: str, body: Labelling) -> Change:
    return Change.of(station.teacher.move(example_id, body.label))


@router.delete("/examples/{example_id}")
def remove_example(station: TheStation, example_id: str) -> Change:
    return Change.of(station.teacher.remove_example(example_id))


@router.post("/changes/{change_id}/undo")
def undo_change(station: TheStation, change_id: str) -> Change:
    """Put back the examples that one change touched. Other changes since then stay."""
    return Change.of(station.teacher.undo(change_id))

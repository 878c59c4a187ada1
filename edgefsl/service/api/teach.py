"""Teaching: classes and their examples, and the unlabelled images that may become examples."""

from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Path, Query

from edgefsl.images import NamedImage, Source
from edgefsl.reporting.overlays import thumbnail
from edgefsl.service import limits, schemas
from edgefsl.service.api.common import CACHED, IMAGE_BODY, Jpeg, TheStation, Uploads
from edgefsl.service.schemas import Change, ExampleInfo, Labelling

router = APIRouter(tags=["teach"])

NewLabel = Annotated[str, Path(max_length=limits.MAX_LABEL_LENGTH)]
Side = Annotated[int, Query(ge=16, le=1024, description="The length of the longer side.")]


@router.get("/classes")
def list_classes(station: TheStation) -> list[schemas.ClassInfo]:
    classes = groupby(station.teacher.classifier.examples, lambda example: example.label)
    return [schemas.ClassInfo(label=label, examples=ExampleInfo.of(examples)) for label, examples in classes]


@router.get("/classes/{label:path}/examples")
def list_examples(station: TheStation, label: str) -> list[ExampleInfo]:
    return ExampleInfo.of(station.teacher.examples_of(label))


@router.post("/classes/{label:path}/examples", status_code=201, openapi_extra=IMAGE_BODY)
def add_examples(station: TheStation, label: NewLabel, uploads: Uploads) -> Change:
    """Add one image, or a form's files, to a class that may be new. If one is unreadable, none is added."""
    return station.teacher.add(label, uploads)


@router.patch("/classes/{label:path}")
def rename_class(station: TheStation, label: str, body: Labelling) -> Change:
    """Rename a class. If the new name is another class's, the two are merged."""
    return station.teacher.rename_class(label, body.label)


@router.delete("/classes/{label:path}")
def remove_class(station: TheStation, label: str) -> Change:
    with station.teacher.drafting() as draft:
        draft.remove(station.teacher.examples_of(label)[0].label)
        return station.teacher.commit(draft)


@router.get("/examples/{example_id}/thumbnail", response_class=Jpeg)
async def example_thumbnail(station: TheStation, example_id: str, side: Side = 160) -> Jpeg:
    return await _thumbnail(station, station.teacher.example(example_id), side)


@router.patch("/examples/{example_id}")
def move_example(station: TheStation, example_id: str, body: Labelling) -> Change:
    with station.teacher.drafting() as draft:
        draft.move(station.teacher.example(example_id).id, body.label)
        return station.teacher.commit(draft, [draft.support.find(example_id)])


@router.delete("/examples/{example_id}")
def remove_example(station: TheStation, example_id: str) -> Change:
    with station.teacher.drafting() as draft:
        draft.remove_example(station.teacher.example(example_id).id)
        return station.teacher.commit(draft)


@router.post("/changes/{change_id}/undo")
def undo_change(station: TheStation, change_id: str) -> Change:
    """Put back the examples that one change touched. Other changes since then stay."""
    return station.teacher.undo(change_id)


@router.post("/cameras/{number}/capture", status_code=201)
def capture(station: TheStation, number: int, body: Labelling) -> Change:
    """Add a camera's newest frame to a class."""
    frame = station.cameras.latest(number).frame
    name = f"{frame.source} at {frame.moment()['captured']}"
    return station.teacher.add(body.label, NamedImage(name, frame.content()))


@router.get("/unlabelled")
def count_unlabelled(station: TheStation) -> schemas.Counts:
    return station.unlabelled.counts()


@router.post("/unlabelled", status_code=201, openapi_extra=IMAGE_BODY)
async def add_unlabelled(station: TheStation, uploads: Uploads) -> list[schemas.ImageInfo]:
    return [await station.decode(station.unlabelled.add_upload, upload) for upload in uploads]


@router.delete("/unlabelled")
def remove_uploads(station: TheStation) -> schemas.Counts:
    """Delete the uploaded images. Examples that were made of them stay, and so do `--unlabelled` files."""
    station.unlabelled.remove_uploads()
    return station.unlabelled.counts()


@router.get("/unlabelled/groups")
def list_groups(station: TheStation) -> list[schemas.Group]:
    """Groups of alike images among those with no label: new kinds first, and then by size."""
    return station.unlabelled.groups()


@router.post("/unlabelled/question")
def next_question(station: TheStation, body: schemas.Skipped) -> schemas.Question | None:
    """The image whose label would teach most, or null if none is left. It changes nothing."""
    return station.unlabelled.question(set(body.skip))


@router.post("/unlabelled/labels")
def label_images(station: TheStation, body: schemas.ImageLabelling) -> Change:
    """Add unlabelled images, by id, to a class."""
    return station.unlabelled.label(body.images, body.label)


@router.get("/unlabelled/{image_id}/thumbnail", response_class=Jpeg)
async def unlabelled_thumbnail(station: TheStation, image_id: str, side: Side = 160) -> Jpeg:
    return await _thumbnail(station, station.unlabelled.entry(image_id).path, side)


async def _thumbnail(station: TheStation, image: Source, side: int) -> Jpeg:
    """The image within the ROI. The page puts the ROI in the address, so the answer may be cached."""
    jpeg = await station.decode(thumbnail, image, station.teacher.support.example_framing, side)
    return Jpeg(jpeg, headers=CACHED)

"""The unlabelled images: uploading, grouping and labelling them, and getting the result."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from edgefsl.reporting.overlays import thumbnail
from edgefsl.service import exports, schemas
from edgefsl.service.api.changes import Changes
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

router = APIRouter(prefix="/unlabelled", tags=["label"])

Guesses = Annotated[bool, Query(description="Include the images with no label, under their likeliest class.")]


@router.get("")
def count_unlabelled(teacher: TheTeacher) -> schemas.Counts:
    return teacher.unlabelled.counts()


@router.post("", status_code=201, openapi_extra=IMAGE_BODY)
async def add_unlabelled(
    station: TheStation, teacher: TheTeacher, uploads: Uploads
) -> list[schemas.UploadInfo]:
    added = [await decoding(station, teacher.unlabelled.add_upload, upload) for upload in uploads]
    return [schemas.UploadInfo(**dict(info), is_new=is_new) for info, is_new in added]


@router.delete("")
def remove_uploads(teacher: TheTeacher) -> schemas.Counts:
    """Delete the uploaded images. Examples that were made of them stay, and so do `--unlabelled` files."""
    teacher.unlabelled.remove_uploads()
    return teacher.unlabelled.counts()


@router.get("/groups")
def list_groups(teacher: TheTeacher) -> list[schemas.GroupInfo]:
    """Groups of alike images among those with no label: new kinds first, and then by size."""
    return teacher.unlabelled.groups()


@router.post("/question")
def next_question(teacher: TheTeacher, body: schemas.Skipped) -> schemas.Question | None:
    """The image whose label would teach most, or null if none is left. It changes nothing."""
    return teacher.unlabelled.question(set(body.skip))


@router.get("/labels")
def list_labels(teacher: TheTeacher) -> list[schemas.LabelledImage]:
    return teacher.unlabelled.labelled()


@router.post("/labels", response_model=schemas.ChangeInfo)
async def label_images(changes: Changes, body: schemas.ImageLabelling) -> schemas.ChangeInfo | Json:
    """Add unlabelled images, by id, to a class."""
    unlabelled = changes.teacher.unlabelled
    return await changes.make(lambda draft: unlabelled.label(draft, body.images, body.label), body.label)


@router.get("/labels.csv", response_class=Response)
def labels_csv(station: TheStation, teacher: TheTeacher, guesses: Guesses = True) -> Response:
    """Each image's name and class, and whether the user or the model gave that."""
    rows = exports.labelled_rows(teacher.unlabelled, station.fitted, guesses)
    return Response(exports.as_csv(rows), media_type="text/csv", headers=_attachment("labels.csv"))


@router.get("/labels.zip", response_class=StreamingResponse)
def labels_zip(station: TheStation, teacher: TheTeacher, guesses: Guesses = True) -> Response:
    """The images under their own names, in a folder for each class."""
    rows = exports.labelled_rows(teacher.unlabelled, station.fitted, guesses)
    return StreamingResponse(
        exports.as_zip(rows), media_type="application/zip", headers=_attachment("labels.zip")
    )


@router.get("/{image_id}/thumbnail", response_class=Jpeg)
async def unlabelled_thumbnail(
    station: TheStation, teacher: TheTeacher, image_id: str, side: Side = 160
) -> Jpeg:
    path, framing = teacher.unlabelled.entry(image_id).path, station.fitted.support.example_framing
    return Jpeg(await decoding(station, thumbnail, path, framing, side), headers=CACHED)


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}

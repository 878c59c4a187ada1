"""Starting from nothing: unlabelled images, their groups, and questions about them."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from edgefsl.service import limits
from edgefsl.service.api.common import IMAGE_BODY, Jpeg, Side, TheStation, Uploads, thumbnail_response
from edgefsl.service.api.schemas import Body, Change, Labelling

router = APIRouter(prefix="/unlabelled", tags=["unlabelled"])

SHOWN_MEMBERS = 8


class Counts(BaseModel):
    images: int = Field(description="Those that are embedded.")
    labelled: int
    waiting: int
    unreadable: int
    uploads: int


class ImageInfo(BaseModel):
    id: str
    name: str


class Group(BaseModel):
    size: int
    label: str | None = Field(description="The class that it seems to be. Null for a new kind of object.")
    members: list[ImageInfo] = Field(description="The most typical few.")


class Question(ImageInfo):
    guess: str | None


class Skipped(Body):
    skip: tuple[str, ...] = Field((), description="The ids of images not to ask about.")


class Labels(Labelling):
    images: list[str] = Field(max_length=limits.MAX_FORM_FILES)


@router.get("")
def count_unlabelled(station: TheStation) -> Counts:
    return Counts(**station.unlabelled.counts())


@router.post("", status_code=201, openapi_extra=IMAGE_BODY)
async def add_unlabelled(station: TheStation, uploads: Uploads) -> list[ImageInfo]:
    entries = [await station.decode(station.unlabelled.add_upload, upload) for upload in uploads]
    return [ImageInfo(id=entry.id, name=entry.name) for entry in entries]


@router.delete("")
def remove_uploads(station: TheStation) -> Counts:
    """Delete the uploaded images. Examples that were made of them stay, and so do `--unlabelled` files."""
    station.unlabelled.remove_uploads()
    return count_unlabelled(station)


@router.get("/groups")
def list_groups(station: TheStation) -> list[Group]:
    """Groups of alike images among those with no label: new kinds first, and then by size."""
    return [
        Group(
            size=len(group.members),
            label=group.label,
            members=[ImageInfo(id=entry.id, name=entry.name) for entry in group.members[:SHOWN_MEMBERS]],
        )
        for group in station.unlabelled.groups()
    ]


@router.post("/question")
def next_question(station: TheStation, body: Skipped) -> Question | None:
    """The image whose label would teach most, or null if none is left. It changes nothing."""
    if (question := station.unlabelled.question(body.skip)) is None:
        return None
    entry, guess = question
    return Question(id=entry.id, name=entry.name, guess=guess)


@router.post("/labels", tags=["teach"])
def label_images(station: TheStation, body: Labels) -> Change:
    """Add unlabelled images, by id, to a class."""
    return Change.of(station.unlabelled.label(body.images, body.label))


@router.get("/{image_id}/thumbnail", response_class=Jpeg)
async def unlabelled_thumbnail(station: TheStation, image_id: str, side: Side = 160) -> Jpeg:
    return await thumbnail_response(station, station.unlabelled.entry(image_id).path, side)

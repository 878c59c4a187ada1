"""The JSON bodies of requests and answers, which OpenAPI describes."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field

from edgefsl import prediction
from edgefsl._util.choices import DEFAULT_FALSE_REJECTS, DEFAULT_RESOLUTION
from edgefsl.service import limits
from edgefsl.service.edits import Role
from edgefsl.support.example import Example

Box = Annotated[tuple[int, int, int, int], Field(description="x, y, width and height, in pixels.")]
Label = Annotated[str, Field(max_length=limits.MAX_LABEL_LENGTH)]


class Body(BaseModel, extra="forbid"):
    """A request's JSON. A misspelt field is refused, not ignored."""


class Labelling(Body):
    label: Label


class NewClass(Labelling):
    role: Role | None = Field(None, description="What the class stands for. Null leaves that as it is.")


class ClassEdit(NewClass):
    merge: bool = Field(True, description="False refuses a name that another class has.")


class ObjectLabelling(Labelling):
    region: Box | None = Field(None, description="The one object or region to teach.")


class Capture(ObjectLabelling):
    frame: str | None = Field(None, description="The `frame` of a view. By default, the newest frame.")


class ImageLabelling(Labelling):
    images: list[str] = Field(max_length=limits.MAX_FORM_FILES)


class Skipped(Body):
    skip: tuple[str, ...] = Field((), description="The ids of images not to ask about.")


class Roi(Body):
    box: Box
    frame_size: tuple[int, int] | None = Field(None, description="Of the frame that the box was drawn on.")


class SettingsBody(Body):
    """What is saved with the classifier. A change leaves out the fields that are to stay."""

    roi: Roi | None = None
    regions: dict[str, Box] | None = Field(None, description="Named regions, in place of `roi`.")
    grid: tuple[int, int] | None = Field(None, description="Columns and rows.")
    ignore: list[Box] | None = None
    frame_size: tuple[int, int] | None = Field(None, description="Of the frame that regions were drawn on.")
    find: bool = True
    expect: int | dict[Label, int] | None = None
    resolution: int = DEFAULT_RESOLUTION
    reject: bool = False
    min_confidence: float = 0.0
    false_rejects: float = DEFAULT_FALSE_REJECTS
    normal: Label | None = Field(None, description="The class of good parts.")
    idle: Label | None = Field(None, description="The class of the empty scene.")


class Problem(BaseModel):
    detail: str


class Record(BaseModel):
    """One image's prediction, as `edgefsl classify --format json` writes it."""

    path: str
    label: str | None
    confidence: float | None
    status: prediction.Status
    novelty: float | None
    error: str | None
    anomaly: float | None = Field(description="When inspecting. Above 1 it fails.")
    box: Box | None = Field(description="A failure's worst spot.")
    verdict: prediction.Verdict | None
    reason: str | None
    count: int | None
    name: str | None = Field(description="Of a fixed region.")
    region: Box | None
    boxes: list[Box]
    probabilities: dict[str, float]
    objects: list["Record"]


class Preview(BaseModel):
    """An image to show, together with its own prediction."""

    image: str = Field(description="A data URL of the whole image, downscaled.")
    size: tuple[int, int] = Field(description="The source's width and height.")
    prediction: Record | None = Field(
        description="Null while there are too few classes, or the view is stale."
    )
    regions: list[Box] = Field(description="Where its objects or regions are, even with no prediction.")


class CameraView(Preview):
    frame: str = Field(description="Its id, with which a capture takes this very frame.")
    captured: str
    stale: bool = Field(description="The camera has hung, so this may no longer be what is there.")


class ImageInfo(BaseModel):
    id: str
    name: str


class UploadInfo(ImageInfo):
    is_new: bool


class LabelledImage(ImageInfo):
    label: str | None
    guess: str | None = Field(description="Its label, or else its likeliest class.")


class ExampleInfo(ImageInfo):
    label: str

    @classmethod
    def of(cls, examples: Iterable[Example]) -> list["ExampleInfo"]:
        return [cls(id=example.id, name=example.name, label=example.label) for example in examples]


class ClassInfo(BaseModel):
    label: str
    examples: list[ExampleInfo]


class ChangeInfo(BaseModel):
    """A change that is on disk."""

    change: str = Field(description="Its id, for `POST /changes/{change_id}/undo`.")
    description: str = Field(description="What it did, with the earlier changes of its action.")
    label: str | None = Field(description="The class that it was about.")
    examples: list[ExampleInfo] = Field(description="The examples that it added, moved or put back.")
    refused: list[str] = Field(description="Why images were left out, under `keep_going`.")


class Counts(BaseModel):
    images: int = Field(description="Those that are embedded.")
    labelled: int
    waiting: int
    unreadable: int
    uploads: int


class GroupInfo(BaseModel):
    size: int
    label: str | None = Field(description="The class that it seems to be. Null for a new kind of object.")
    members: list[ImageInfo] = Field(description="The most typical few.")
    images: list[str] = Field(description="The ids of them all.")


class Question(ImageInfo):
    guess: str | None

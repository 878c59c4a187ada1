"""The JSON bodies of requests and answers, which OpenAPI describes."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field

from edgefsl import prediction
from edgefsl._util.choices import DEFAULT_FALSE_REJECTS
from edgefsl.service import limits
from edgefsl.support.example import Example
from edgefsl.video.feeds import State

Label = Annotated[str, Field(max_length=limits.MAX_LABEL_LENGTH)]


class Body(BaseModel, extra="forbid"):
    """A request's JSON. A misspelt field is refused, not ignored."""


class Labelling(Body):
    label: Label


class ImageLabelling(Labelling):
    images: list[str] = Field(max_length=limits.MAX_FORM_FILES)


class Skipped(Body):
    skip: tuple[str, ...] = Field((), description="The ids of images not to ask about.")


class Roi(Body):
    box: tuple[int, int, int, int] = Field(description="x, y, width and height, in pixels.")
    frame_size: tuple[int, int] | None = Field(None, description="Of the frame that the box was drawn on.")


class Settings(Body):
    """What is saved with the classifier. A change leaves out the fields that are to stay."""

    roi: Roi | None = None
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
    box: tuple[int, int, int, int] | None = Field(description="A failure's x, y, width and height.")
    probabilities: dict[str, float]


class View(BaseModel):
    """An image to show, together with its own prediction."""

    image: str = Field(description="A data URL of the whole image, downscaled.")
    size: tuple[int, int] = Field(description="The source's width and height.")
    prediction: Record | None = Field(description="Null while there are too few classes.")


class ImageInfo(BaseModel):
    id: str
    name: str


class ExampleInfo(ImageInfo):
    label: str

    @classmethod
    def of(cls, examples: Iterable[Example]) -> list["ExampleInfo"]:
        return [cls(id=example.id, name=example.name, label=example.label) for example in examples]


class ClassInfo(BaseModel):
    label: str
    examples: list[ExampleInfo]


class Change(BaseModel):
    """A change that is on disk."""

    change: str = Field(description="Its id, for `POST /changes/{change_id}/undo`.")
    examples: list[ExampleInfo] = Field(description="The examples that it added, moved or put back.")


class RecentEvent(BaseModel, extra="allow"):
    """An event's fields as the stream gave them, and these."""

    id: str
    nearest: ExampleInfo | None = Field(description="The example that was most like it, unless it is gone.")
    taught: str | None = Field(description="The class that its frame has been added to.")


class Counts(BaseModel):
    images: int = Field(description="Those that are embedded.")
    labelled: int
    waiting: int
    unreadable: int
    uploads: int


class Group(BaseModel):
    size: int
    label: str | None = Field(description="The class that it seems to be. Null for a new kind of object.")
    members: list[ImageInfo] = Field(description="The most typical few.")


class Question(ImageInfo):
    guess: str | None


class CameraHealth(BaseModel):
    name: str
    state: State
    error: str | None = Field(description="Why its frames cannot be predicted, such as an unfit region.")
    healthy: bool


class Health(BaseModel):
    healthy: bool
    cameras: list[CameraHealth]


class Status(Health):
    file: str
    model: str
    backend: str
    revision: int = Field(description="Rises with each change to the classifier.")
    ready: bool = Field(description="Whether there are classes enough to predict.")
    inspecting: bool
    has_unlabelled: bool
    settings: Settings

"""The bodies that several routes take and give."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from edgefsl.prediction import Status
from edgefsl.service import limits, teacher
from edgefsl.support.example import Example

Label = Annotated[str, Field(max_length=limits.MAX_LABEL_LENGTH)]


class Body(BaseModel):
    """A request's JSON. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Labelling(Body):
    label: Label


class Problem(BaseModel):
    detail: str


class Record(BaseModel):
    """One image's prediction, as `edgefsl classify --format json` writes it."""

    path: str
    label: str | None
    confidence: float | None
    status: Status
    novelty: float | None
    error: str | None
    anomaly: float | None = Field(description="When inspecting. Above 1 it fails.")
    box: tuple[int, int, int, int] | None = Field(description="A failure's x, y, width and height.")
    probabilities: dict[str, float]


class ExampleInfo(BaseModel):
    id: str
    label: str
    name: str

    @classmethod
    def of(cls, example: Example) -> "ExampleInfo":
        return cls(id=example.id, label=example.label, name=example.name)


class Change(BaseModel):
    """A change that is on disk."""

    change: str = Field(description="Its id, for `POST /changes/{change_id}/undo`.")
    examples: list[ExampleInfo] = Field(description="The examples that it added, moved or put back.")

    @classmethod
    def of(cls, change: teacher.Change) -> "Change":
        return cls(change=change.id, examples=list(map(ExampleInfo.of, change.examples)))

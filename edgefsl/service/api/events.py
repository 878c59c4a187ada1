"""The event stream, and reviewing the recent events."""

from dataclasses import replace
from typing import Any

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from edgefsl.reporting.thumbnails import thumbnail
from edgefsl.service import limits
from edgefsl.service.api.common import CACHED, Jpeg, Json, TheStation
from edgefsl.service.api.schemas import Change, ExampleInfo, Labelling
from edgefsl.service.history import KeptEvent
from edgefsl.service.review import Review, review

router = APIRouter(tags=["events"])

IMAGE_SIDE = 1920


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


class RecentEvent(BaseModel):
    """An event's fields as the stream gave them, and these."""

    model_config = ConfigDict(extra="allow")

    id: str
    nearest: ExampleInfo | None = Field(description="The example that was most like it, unless it is gone.")
    taught: str | None = Field(description="The class that its frame has been added to.")


@router.get("/events", response_class=EventStream)
async def event_stream(station: TheStation) -> EventStream:
    """Server-sent events. Each is JSON with a `type`: part, camera, classifier or unlabelled."""
    if len(station.broadcast) >= limits.MAX_LISTENERS:
        raise limits.LimitExceeded(503, f"the event stream has {limits.MAX_LISTENERS} listeners already")
    return EventStream(station.broadcast.listen(), headers={"X-Accel-Buffering": "no"})


@router.get("/events/recent", response_model=list[RecentEvent])
def recent_events(station: TheStation) -> Json:
    """The kept events, least certain first."""
    examples = {one.id: dict(ExampleInfo.of(one)) for one in station.teacher.classifier.support.examples}

    def describe(event: KeptEvent) -> dict[str, Any]:
        taught = examples[event.example]["label"] if event.example in examples else None
        return {**event.record, "id": event.id, "nearest": examples.get(event.nearest), "taught": taught}

    return Json([describe(event) for event in sorted(station.history.events, key=lambda one: one.certainty)])


@router.get("/events/{event_id}/thumbnail", response_class=Jpeg)
def event_thumbnail(station: TheStation, event_id: str) -> Jpeg:
    """What the classifier looked at, under its heat map."""
    return Jpeg(station.history.view(event_id), headers=CACHED)


@router.get("/events/{event_id}/image", response_class=Jpeg)
async def event_image(station: TheStation, event_id: str) -> Jpeg:
    """The event's whole frame."""
    framing = replace(station.teacher.classifier.support.example_framing, roi=None)
    return Jpeg(await station.decode(lambda: thumbnail(station.history.image(event_id), framing, IMAGE_SIDE)))


@router.post("/events/{event_id}/label", tags=["teach"])
def label_event(station: TheStation, event_id: str, body: Labelling) -> Change:
    """Add an event's frame to a class, or move it there."""
    change = station.teacher.add(body.label, station.history.image(event_id))
    station.history.mark_taught(event_id, change.examples[0].id)
    return Change.of(change)


@router.get("/review")
def review_classifier(station: TheStation) -> Review:
    """Counts by class, held-out accuracy, and what each threshold would do."""
    return review(station.teacher.classifier, station.history.events)

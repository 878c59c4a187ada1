"""The event stream, and reviewing the recent events."""

from dataclasses import replace

from fastapi import APIRouter, HTTPException
from fastapi.responses import StreamingResponse

from edgefsl.reporting.overlays import thumbnail
from edgefsl.service import limits
from edgefsl.service.api.common import CACHED, Jpeg, Json, TheStation
from edgefsl.service.review import Review, review
from edgefsl.service.schemas import Change, ExampleInfo, Labelling, RecentEvent

router = APIRouter(tags=["events"])

IMAGE_SIDE = 1920


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/events", response_class=EventStream)
async def event_stream(station: TheStation) -> EventStream:
    """Server-sent events. Each is JSON with a `type`: part, camera, classifier or unlabelled."""
    if len(station.broadcast) >= limits.MAX_LISTENERS:
        raise HTTPException(503, f"the event stream has {limits.MAX_LISTENERS} listeners already")
    return EventStream(station.broadcast.listen(), headers={"X-Accel-Buffering": "no"})


@router.get("/events/recent", response_model=list[RecentEvent])
def recent_events(station: TheStation) -> Json:
    """The kept events, least certain first."""
    examples = {example.id: dict(example) for example in ExampleInfo.of(station.teacher.support.examples)}
    recent = []
    for event in sorted(station.history.events, key=lambda event: event.certainty):
        taught = examples[event.example]["label"] if event.example in examples else None
        recent.append(dict(event.record, id=event.id, nearest=examples.get(event.nearest), taught=taught))
    return Json(recent)


@router.get("/events/{event_id}/thumbnail", response_class=Jpeg)
def event_thumbnail(station: TheStation, event_id: str) -> Jpeg:
    """What the classifier looked at, under its heat map."""
    return Jpeg(station.history.view(event_id), headers=CACHED)


@router.get("/events/{event_id}/image", response_class=Jpeg)
async def event_image(station: TheStation, event_id: str) -> Jpeg:
    """The event's whole frame."""
    framing = replace(station.teacher.support.example_framing, roi=None)
    return Jpeg(await station.decode(lambda: thumbnail(station.history.image(event_id), framing, IMAGE_SIDE)))


@router.post("/events/{event_id}/label", tags=["teach"])
def label_event(station: TheStation, event_id: str, body: Labelling) -> Change:
    """Add an event's frame to a class, or move it there."""
    change = station.teacher.add(body.label, station.history.image(event_id))
    station.history.mark_taught(event_id, change.examples[0].id)
    return change


@router.get("/review")
def review_classifier(station: TheStation) -> Review:
    """Counts by class, held-out accuracy, and what each threshold would do."""
    return review(station.teacher.classifier, station.history.events)

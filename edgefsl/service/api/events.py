"""The event stream, and the recent results with their images."""

import asyncio
from collections.abc import AsyncIterable
from dataclasses import replace

from fastapi import APIRouter, Depends, HTTPException
from fastapi.sse import EventSourceResponse, ServerSentEvent

from edgefsl.reporting.overlays import thumbnail
from edgefsl.service import limits
from edgefsl.service.api.common import CACHED, Jpeg, Json, TheStation, decoding
from edgefsl.service.api.results import LoggedEvent, logged_events
from edgefsl.service.outputs import TheOutputs

router = APIRouter(tags=["events"])

IMAGE_SIDE = 1920
RECONNECT_MILLISECONDS = 1000


async def _check_listeners(outputs: TheOutputs) -> None:
    if len(outputs.broadcast) >= limits.MAX_LISTENERS:
        raise HTTPException(503, f"the event stream has {limits.MAX_LISTENERS} listeners already")


@router.get("/events", response_class=EventSourceResponse, dependencies=[Depends(_check_listeners)])
async def event_stream(outputs: TheOutputs) -> AsyncIterable[ServerSentEvent]:
    """Server-sent events. Each is one JSON object with a `type`."""
    with outputs.broadcast.listening() as messages:
        yield ServerSentEvent(retry=RECONNECT_MILLISECONDS)
        async for message in messages:
            yield ServerSentEvent(raw_data=message)


@router.get("/events/recent", response_model=list[LoggedEvent])
def recent_events(station: TheStation, outputs: TheOutputs) -> Json:
    """The newest results that have an image, least certain first."""
    return Json(logged_events(station, sorted(outputs.log.recent(), key=lambda entry: entry.certainty)))


@router.get("/events/{event_id}/thumbnail", response_class=Jpeg)
def event_thumbnail(outputs: TheOutputs, event_id: str) -> Jpeg:
    """What the classifier looked at, under its heat map."""
    return Jpeg(outputs.log.view(event_id), headers=CACHED)


@router.get("/events/{event_id}/image", response_class=Jpeg)
async def event_image(station: TheStation, outputs: TheOutputs, event_id: str) -> Jpeg:
    """The event's whole frame."""
    image = await asyncio.to_thread(outputs.log.image, event_id)
    framing = replace(station.fitted.support.example_framing, roi=None)
    return Jpeg(await decoding(station, thumbnail, image, framing, IMAGE_SIDE))

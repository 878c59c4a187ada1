"""The Review view's figures, and the log's results in the order in which they most need a look."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from edgefsl.images import read_image
from edgefsl.service.api.common import Json, TheStation, TheTeacher
from edgefsl.service.api.results import Filters, LoggedEvent, logged_events
from edgefsl.service.outputs import TheOutputs
from edgefsl.service.review import Review, review

router = APIRouter(tags=["results"])

MAX_SORTED = 1000


class SortedFilters(Filters):
    offset: int = Field(0, ge=0, description="The `next` of the previous page.")
    limit: int = Field(100, ge=1, le=MAX_SORTED)


@router.get("/review")
def review_classifier(station: TheStation, teacher: TheTeacher, outputs: TheOutputs) -> Review:
    """Counts by class, held-out accuracy, and what each threshold would do."""
    return review(station.served, outputs.log, teacher.rechecks)


@router.get("/review/results")
def least_certain(
    station: TheStation, outputs: TheOutputs, filters: Annotated[SortedFilters, Query()]
) -> Json:
    """A page of the newest matches, least certain first: `results`, `next` and their `total`."""
    entries = outputs.log.find(filters.query(), limit=MAX_SORTED)
    end = filters.offset + filters.limit
    page = sorted(entries, key=lambda entry: entry.certainty)[filters.offset : end]
    following = end if end < len(entries) else None
    return Json({"results": logged_events(station, page), "next": following, "total": len(entries)})


@router.get("/review/results/{event_id}", response_model=LoggedEvent)
def one_result(station: TheStation, outputs: TheOutputs, event_id: str) -> Json:
    """With several objects and a kept frame, it also has that frame's `size`, to draw their boxes by."""
    [event] = logged_events(station, [outputs.log.entry(event_id)])
    if event["has_image"] and len(event.get("objects", ())) > 1:
        event["size"] = read_image(outputs.log.image(event_id), 1).size
    return Json(event)

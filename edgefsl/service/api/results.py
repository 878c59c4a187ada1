"""Reading the log: pages of results as JSON or CSV, their counts, and the yield over time."""

import io
import json
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi import Query as InQueryString
from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field

from edgefsl.prediction import Status, Verdict
from edgefsl.reporting.records import write_rows
from edgefsl.service import limits
from edgefsl.service.api.common import Json, TheStation
from edgefsl.service.outputs import Outputs, TheOutputs
from edgefsl.service.schemas import ExampleInfo
from edgefsl.station.log import VERDICTS, Entry, Log, Query
from edgefsl.station.station import Station
from edgefsl.video.frames import timestamp

router = APIRouter(tags=["results"])

CSV_COLUMNS = (
    *("id", "time", "type", "camera", "source", "serial", "trigger", "recipe", "classifier"),
    *("verdict", "reason", "label", "status", "class", "confidence", "anomaly", "novelty", "count"),
    *("probabilities", "boxes", "objects"),
)

# The + of a time that is pasted into a URL arrives as a space.
Time = Annotated[AwareDatetime, BeforeValidator(lambda text: re.sub(r"(T\S+) (?=\d)", r"\1+", text))]


class Filters(BaseModel, extra="forbid"):
    """An event must match one value of each filter that is given."""

    since: Time | None = None
    until: Time | None = Field(None, description="Events at this time are left out.")
    type: list[Literal["part", "trigger", "readiness", "camera", "gap"]] = ["part", "trigger"]
    verdict: list[Verdict | Literal["none"]] = []
    status: list[Status] = []
    label: list[str] = Field([], description="As it was recorded. Empty for none.")
    classes: list[str] = Field([], alias="class", description="After renaming and teaching. Empty for none.")
    recipe: list[str] = []
    serial: list[str] = []

    def query(self) -> Query:
        return Query(
            since=self.since,
            until=self.until,
            type=self.type,
            verdict=[None if verdict == "none" else verdict for verdict in self.verdict],
            status=self.status,
            label=[label or None for label in self.label],
            classes=[label or None for label in self.classes],
            recipe=[recipe or None for recipe in self.recipe],
            serial=self.serial,
        )


class PageFilters(Filters):
    before: str | None = Field(None, description="The `next` of the previous page.")
    limit: int = Field(100, ge=1, le=limits.MAX_PAGE)
    format: Literal["json", "csv"] = "json"


class YieldFilters(Filters):
    since: Time
    step: int = Field(600, ge=1, le=366 * 86400, description="The length of a period, in seconds.")


class LoggedEvent(BaseModel, extra="allow"):
    """An event's fields as the stream gave them, and these."""

    id: str
    current_class: str | None = Field(alias="class", description="`taught`, or else its label's name today.")
    taught: str | None = Field(description="The class that its frame has been added to.")
    has_image: bool
    nearest: ExampleInfo | None = Field(description="The example that was most like it, unless it is gone.")


class Page(BaseModel):
    results: list[LoggedEvent]
    next: str | None = Field(description="Pass it as `before` for the next page. Null on the last.")


@router.get("/results", response_model=Page, responses={200: {"content": {"text/csv": {}}}})
def results(
    request: Request,
    station: TheStation,
    outputs: TheOutputs,
    filters: Annotated[PageFilters, InQueryString()],
) -> Response:
    """A page of the log, newest first. The `Link` header names the next one."""
    entries = _readable_log(outputs).find(filters.query(), filters.before, filters.limit + 1)
    events = logged_events(station, entries[: filters.limit])
    last = events[-1]["id"] if len(entries) > filters.limit else None
    headers = (
        {"Link": f'<?{request.url.include_query_params(before=last).query}>; rel="next"'} if last else {}
    )
    if filters.format == "json":
        return Json({"results": events, "next": last}, headers=headers)
    write_rows(stream := io.StringIO(), [CSV_COLUMNS, *map(_csv_row, events)])
    headers["Content-Disposition"] = 'attachment; filename="results.csv"'
    return Response(stream.getvalue(), headers=headers, media_type="text/csv")


@router.get("/results/counts")
def counts(outputs: TheOutputs, filters: Annotated[Filters, InQueryString()]) -> dict[str, Any]:
    """The `total`, the number with each of the `verdicts`, and `counts` by class, verdict and status."""
    rows = _readable_log(outputs).counts(filters.query())
    verdicts = {name: sum(row.count for row in rows if (row.verdict or "none") == name) for name in VERDICTS}
    listed = [dict(zip(("class", "verdict", "status", "count"), row, strict=True)) for row in rows]
    return {"total": sum(verdicts.values()), "verdicts": verdicts, "counts": listed}


@router.get("/results/yield")
def yield_over_time(
    outputs: TheOutputs, filters: Annotated[YieldFilters, InQueryString()]
) -> list[dict[str, Any]]:
    """Each period's `start`, and its number of results with each verdict."""
    periods = _readable_log(outputs).periods(filters.query(), filters.step)
    return [{"start": timestamp(period.start), **period.verdicts} for period in periods]


def logged_events(station: Station, entries: Iterable[Entry]) -> list[dict[str, Any]]:
    """Entries as `LoggedEvent` describes them."""
    examples = {example.id: dict(example) for example in ExampleInfo.of(station.fitted.support.examples)}
    return [
        entry.record
        | {"class": entry.current_class, "taught": entry.taught, "has_image": entry.has_image}
        | {"nearest": examples.get(entry.nearest or "")}
        for entry in entries
    ]


def _readable_log(outputs: Outputs) -> Log:
    """A log that failed to open must not pass for an empty one."""
    if outputs.log.fault and not outputs.log.is_open:
        raise HTTPException(503, outputs.log.fault)
    return outputs.log


def _csv_row(event: dict[str, Any]) -> list[object]:
    reason = (
        event.get("reason") or event.get("error") or "; ".join(event.get("reasons", ())) or event.get("state")
    )
    fields = event | {"time": event.get("captured") or event["time"], "reason": reason}
    cells = (fields.get(column) for column in CSV_COLUMNS)
    return [json.dumps(cell, ensure_ascii=False) if isinstance(cell, dict | list) else cell for cell in cells]

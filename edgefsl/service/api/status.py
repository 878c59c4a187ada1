"""The station as a whole: health, metrics, and signing in."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from edgefsl.service import access
from edgefsl.service.api.common import TheStation
from edgefsl.service.outputs import Outputs, TheOutputs
from edgefsl.station.station import Station
from edgefsl.video.feeds import State

router = APIRouter(tags=["station"])


class CameraHealth(BaseModel):
    name: str
    state: State
    error: str | None = Field(description="Why its frames cannot be predicted, such as an unfit region.")
    healthy: bool


class Health(BaseModel):
    healthy: bool = Field(description="Ready, or only waiting to be taught.")
    ready: bool = Field(description="While it is not, every verdict is `fault`.")
    reasons: list[str] = Field(description="Why it is not ready.")
    cameras: list[CameraHealth]
    log: str | None = Field(description="Why the log cannot be written. Inspection goes on.")


def health_of(station: Station, outputs: Outputs) -> Health:
    readiness = station.readiness
    return Health(
        healthy=readiness.healthy,
        ready=readiness.ready,
        reasons=list(readiness.reasons),
        cameras=[CameraHealth.model_validate(camera, from_attributes=True) for camera in station.cameras],
        log=outputs.log.fault,
    )


@router.get("/health", responses={503: {"model": Health}})
async def health(station: TheStation, outputs: TheOutputs, response: Response) -> Health:
    """200 while the station is ready, or only untaught; else 503."""
    answer = health_of(station, outputs)
    response.status_code = 200 if answer.healthy else 503
    return answer


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, outputs: TheOutputs) -> Response:
    """Metrics in Prometheus's text format."""
    text = outputs.metrics.text(request.app.state.teacher.unlabelled.disk_bytes)
    return Response(text, media_type="text/plain; version=0.0.4")


@router.post("/session", status_code=204)
async def start_session(request: Request, response: Response) -> None:
    """Exchange the token for a cookie. The page does this."""
    if (token := request.app.state.token) is not None:
        access.start_session(response, request, token)

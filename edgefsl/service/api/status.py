"""The station as a whole: health, metrics, settings, the classifier's file, and signing in."""

from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import APIRouter, BackgroundTasks, HTTPException, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from prometheus_client import generate_latest

from edgefsl._util.text import printable
from edgefsl.service import access
from edgefsl.service.api.common import TheStation
from edgefsl.service.schemas import Health, Roi, Settings, Status
from edgefsl.support.storage import write_support

router = APIRouter(tags=["station"])


@router.get("/health", responses={503: {"model": Health}})
async def health(station: TheStation, response: Response) -> Health:
    """200, or 503 while a camera is dead or frozen, or its frames cannot be predicted."""
    answer = station.cameras.health()
    response.status_code = 200 if answer.healthy else 503
    return answer


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(station: TheStation) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(generate_latest(station.metrics.registry), media_type="text/plain; version=0.0.4")


@router.get("/status")
def status(station: TheStation) -> Status:
    teacher = station.teacher
    return Status(
        **dict(station.cameras.health()),
        file=teacher.file.path.name,
        model=teacher.support.model.name,
        backend=teacher.classifier.encoder.backend.description,
        revision=teacher.revision,
        ready=station.is_ready,
        inspecting=teacher.classifier.normal is not None,
        has_unlabelled=len(station.unlabelled) > 0,
        settings=settings(station),
    )


@router.get("/settings")
def settings(station: TheStation) -> Settings:
    classifier = station.teacher.classifier
    support, saved = classifier.support, classifier.support.settings
    return Settings.model_construct(  # unchecked, since a file's labels may be longer than a request's
        roi=Roi(box=support.roi, frame_size=support.frame_size) if support.roi else None,
        reject=saved.reject,
        min_confidence=saved.min_confidence,
        false_rejects=saved.false_rejects,
        normal=saved.normal and classifier.normal,  # spelt as its class is
        idle=support.idle or saved.idle,
    )


@router.patch("/settings")
def change_settings(station: TheStation, body: Settings) -> Settings:
    with station.teacher.drafting() as draft:
        if "roi" in body.model_fields_set:
            draft.set_roi(body.roi.box if body.roi else None, body.roi.frame_size if body.roi else None)
        draft.configure(**body.model_dump(exclude_unset=True, exclude={"roi"}))
        station.teacher.commit(draft)
    return settings(station)


@router.get("/classifier", response_class=FileResponse)
def download_classifier(station: TheStation, afterwards: BackgroundTasks) -> FileResponse:
    """The classifier as it is served, even if its own file is gone or damaged."""
    if not (support := station.teacher.support).examples:
        raise HTTPException(404, "the classifier has no examples: add some first")
    scratch = TemporaryDirectory()
    afterwards.add_task(scratch.cleanup)
    write_support(copy := Path(scratch.name, "copy"), support)
    name = printable(station.teacher.file.path.name)
    return FileResponse(copy, media_type="application/octet-stream", filename=name)


@router.post("/session", status_code=204)
async def start_session(request: Request, response: Response) -> None:
    """Exchange the token for a cookie. The page does this."""
    if (token := request.app.state.token) is not None:
        access.start_session(response, request, token)

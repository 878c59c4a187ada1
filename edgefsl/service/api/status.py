"""The station as a whole: health, metrics, settings, the classifier's file, and signing in."""

import os
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from prometheus_client import generate_latest
from pydantic import BaseModel, Field

from edgefsl._util.choices import DEFAULT_FALSE_REJECTS
from edgefsl.service import access, limits
from edgefsl.service.api.common import TheStation
from edgefsl.service.api.schemas import Body, Label
from edgefsl.service.cameras import CameraHealth

router = APIRouter(tags=["station"])


class Health(BaseModel):
    healthy: bool
    cameras: list[CameraHealth]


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


class Status(Health):
    file: str
    model: str
    backend: str
    revision: int = Field(description="Rises with each change to the classifier.")
    ready: bool = Field(description="Whether there are classes enough to predict.")
    inspecting: bool
    has_unlabelled: bool
    settings: Settings


class ClassifierDownload(StreamingResponse):
    media_type = "application/octet-stream"


@router.get("/health", responses={503: {"model": Health}})
async def health(station: TheStation, response: Response) -> Health:
    """200, or 503 while a camera is dead or frozen, or its frames cannot be predicted."""
    answer = _health(station)
    response.status_code = 200 if answer.healthy else 503
    return answer


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(station: TheStation) -> PlainTextResponse:
    """Metrics in Prometheus's text format."""
    return PlainTextResponse(
        generate_latest(station.metrics.registry), media_type="text/plain; version=0.0.4"
    )


@router.get("/status")
def status(station: TheStation) -> Status:
    teacher = station.teacher
    return Status(
        **dict(_health(station)),
        file=teacher.path.name,
        model=teacher.classifier.support.model.name,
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
    station.teacher.configure(**body.model_dump(exclude_unset=True))
    return settings(station)


@router.get("/classifier", response_class=ClassifierDownload)
def download_classifier(station: TheStation) -> ClassifierDownload:
    """The classifier's file, for another device."""
    file = station.teacher.open_copy()
    name = quote(os.fsencode(station.teacher.path.name))
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{name}",
        "Content-Length": str(os.fstat(file.fileno()).st_size),
    }
    return ClassifierDownload(_chunks(file), headers=headers)


@router.post("/session", status_code=204)
async def start_session(request: Request, response: Response) -> None:
    """Exchange the token for a cookie. The page does this."""
    if (token := request.app.state.token) is not None:
        access.start_session(response, request, token)


def _health(station: TheStation) -> Health:
    cameras = station.cameras.health()
    return Health(healthy=all(camera.healthy for camera in cameras), cameras=cameras)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield from iter(partial(file.read, limits.MEGABYTE), b"")

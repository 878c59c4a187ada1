"""What the routes share: the station, uploaded images, and JSON and JPEG answers."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import UploadFile

from edgefsl.errors import InputError
from edgefsl.images import DecodedImage, NamedImage
from edgefsl.images.resize import Size
from edgefsl.service import limits
from edgefsl.service.teacher import Teacher
from edgefsl.station.station import Station

Answer = TypeVar("Answer")

MAX_NAME = 200  # characters that are kept of an upload's name
CACHED = {"Cache-Control": "private, max-age=3600"}

_BINARY = {"type": "string", "format": "binary"}
# FastAPI can describe a raw body or a form, but not the choice of either.
IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "image/*": {"schema": _BINARY},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"image": _BINARY}}},
        },
    }
}


class Json(JSONResponse):
    """JSON in ASCII, which can also hold a file name that is not valid Unicode."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


class Jpeg(Response):
    media_type = "image/jpeg"


@dataclass(frozen=True, eq=False)
class Upload(NamedImage):
    """A client's file. It is held to the service's limit of pixels wherever it is decoded."""

    def decoded(self, wanted: Size | None = None, max_pixels: int = limits.MAX_PIXELS) -> DecodedImage:
        return super().decoded(wanted, min(max_pixels, limits.MAX_PIXELS))


async def result_of(work: Future[Answer]) -> Answer:
    """Wait for work that goes on even if the request is cancelled."""
    return await asyncio.shield(asyncio.wrap_future(work))


async def decoding(station: Station, work: Callable[..., Answer], *arguments: Any) -> Answer:
    """Run work that decodes an image. One runs on each core, which bounds the pixels in memory."""
    return await asyncio.wrap_future(station.decoders.submit(work, *arguments))


async def _station(request: Request) -> Station:
    return request.app.state.station


async def _teacher(request: Request) -> Teacher:
    return request.app.state.teacher


async def _uploads(request: Request) -> list[Upload]:
    """A form's files, under any field names; or else the body, whatever type it claims."""
    if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        async with request.form(max_files=limits.MAX_FORM_FILES) as form:
            files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
            uploads = [Upload((one.filename or "upload")[-MAX_NAME:], await one.read()) for one in files]
    else:
        uploads = [Upload("upload", body)] if (body := await request.body()) else []
    if not uploads:
        raise InputError("there is no image: send its bytes as the body, or as a file of a form")
    return uploads


async def _upload(request: Request) -> Upload:
    if len(uploads := await _uploads(request)) > 1:
        raise InputError(f"the form has {len(uploads)} files: send each in a request of its own")
    return uploads[0]


TheStation = Annotated[Station, Depends(_station)]
TheTeacher = Annotated[Teacher, Depends(_teacher)]
Uploads = Annotated[list[Upload], Depends(_uploads)]
OneUpload = Annotated[Upload, Depends(_upload)]
Side = Annotated[int, Query(ge=16, le=1024, description="The length of a thumbnail's longer side.")]

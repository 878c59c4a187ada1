"""Predicting clients' images, and looking through the cameras."""

import base64
import io
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from edgefsl.errors import ImageError
from edgefsl.images import NamedImage, Region, Source, read_image
from edgefsl.prediction import Prediction
from edgefsl.reporting.overlays import overlay
from edgefsl.reporting.thumbnails import fitted
from edgefsl.service.api.common import IMAGE_BODY, Json, OneUpload, TheStation
from edgefsl.service.api.schemas import Change, Labelling, Record
from edgefsl.service.station import NotReady, Station

router = APIRouter(tags=["predict"])

VIEW_SIDE = 960

Keep = Annotated[bool, Query(description="Also give an event, and keep the image for review.")]
Heatmap = Annotated[bool, Query(description="Draw the heat map on the image, if there is one.")]


class View(BaseModel):
    """An image to show, together with its own prediction."""

    image: str = Field(description="A data URL of the whole image, downscaled.")
    size: tuple[int, int] = Field(description="The source's width and height.")
    prediction: Record | None = Field(description="Null while there are too few classes.")


@router.post("/predict", response_model=Record, openapi_extra=IMAGE_BODY)
async def predict(station: TheStation, upload: OneUpload, keep: Keep = False) -> Json:
    """Predict one image. No other image has any effect on the answer."""
    prediction = await station.predict(upload)
    if keep:
        await station.decode(station.report_upload, upload, prediction)
    return Json(prediction.to_dict())


@router.post("/preview", openapi_extra=IMAGE_BODY)
async def preview(station: TheStation, upload: OneUpload, heatmap: Heatmap = True) -> View:
    """Predict one image, and return it in a form that any browser shows."""
    try:
        prediction = await station.predict(upload)
    except NotReady:
        prediction = None
    except ImageError as error:  # it can still be shown if only the region does not fit it
        prediction = Prediction(error.source, None, "error", error=error.reason)
    return await station.decode(_view, station, upload, prediction, heatmap)


@router.get("/cameras/{number}/view")
async def camera_view(station: TheStation, number: int, heatmap: Heatmap = True) -> View:
    """A camera's newest frame. Cameras count from 0, in the order of `--source`."""
    latest = station.cameras.latest(number)
    return await station.decode(lambda: _view(station, latest.frame.content(), latest.prediction, heatmap))


@router.post("/cameras/{number}/capture", status_code=201, tags=["teach"])
def capture(station: TheStation, number: int, body: Labelling) -> Change:
    """Add a camera's newest frame to a class."""
    frame = station.cameras.latest(number).frame
    name = f"{frame.source} at {frame.moment()['captured']}"
    return Change.of(station.teacher.add(body.label, NamedImage(name, frame.content())))


def _view(station: Station, source: Source, prediction: Prediction | None, heatmap: bool) -> View:
    framing = station.teacher.classifier.support.example_framing
    decoded = read_image(source, VIEW_SIDE // 4)  # a JPEG keeps twice the pixels that are asked for
    whole = NamedImage("the image", decoded)
    image = fitted(whole, replace(framing, roi=None), VIEW_SIDE)[0].convert("RGB")
    if heatmap and prediction and prediction.heatmap is not None:
        region = framing.read(whole).region or Region(0, 0, *decoded.size)
        left, top, width, height = region.scaled(decoded.size, image.size)
        layer = overlay(whole, prediction, framing, max(width, height)).resize((width, height))
        image.paste(layer, (left, top))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=85, comment=b"")
    return View(
        image=f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}",
        size=decoded.size,
        prediction=Record(**prediction.to_dict()) if prediction else None,
    )

"""Predicting clients' images, and looking through the cameras."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query

from edgefsl.errors import ImageError
from edgefsl.images import NamedImage, Region, Source, read_image
from edgefsl.prediction import Prediction
from edgefsl.reporting.overlays import data_url, fitted, jpeg_of, overlay
from edgefsl.service.api.common import IMAGE_BODY, Json, OneUpload, TheStation
from edgefsl.service.schemas import Record, View
from edgefsl.service.station import NotReady, Station

router = APIRouter(tags=["predict"])

VIEW_SIDE = 960

Keep = Annotated[bool, Query(description="Also give an event, and keep the image for review.")]
Heatmap = Annotated[bool, Query(description="Draw the heat map on the image, if there is one.")]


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


def _view(station: Station, source: Source, prediction: Prediction | None, heatmap: bool) -> View:
    framing = station.teacher.support.example_framing
    decoded = read_image(source, VIEW_SIDE // 4)  # a JPEG keeps twice the pixels that are asked for
    whole = NamedImage("the image", decoded)
    image = fitted(whole, replace(framing, roi=None), VIEW_SIDE)[0].convert("RGB")
    if heatmap and prediction and prediction.heatmap is not None:
        region = framing.read(whole).region or Region(0, 0, *decoded.size)
        left, top, width, height = region.scaled(decoded.size, image.size)
        layer = overlay(whole, prediction, framing, max(width, height)).resize((width, height))
        image.paste(layer, (left, top))
    record = Record(**prediction.to_dict()) if prediction else None
    return View(image=data_url(jpeg_of(image)), size=decoded.size, prediction=record)
